/** Tells a chat or a pager of each new request. Its URL is often its credential, so only the host is ever logged. */
import { setTimeout as sleep } from 'node:timers/promises';
import { basicAuthorizationOf } from '../../base/basic-authorization.ts';
import { counted } from '../../base/counted.ts';
import type { Logger } from '../../base/log.ts';
import { messageOf } from '../../base/thrown.ts';
import { visible } from '../../base/visible.ts';
import { createFetch } from '../network/dispatcher.ts';
import type { Environment } from '../network/proxy.ts';
import type { WebhookOutcome } from '../telemetry/approval-events.ts';
import type { ApprovalRequest } from './request.ts';

const RETRY_AFTER_MS = [1000, 5000, 25_000];
const TIMEOUT_MS = 10_000;
const CLOSE_LIMIT_MS = 3000;
const MAX_UNDER_WAY = 1000;

interface WebhookOptions {
  env: Environment;
  log: Logger;
  telemetry: { approvalWebhook(outcome: WebhookOutcome): void };
}

/** Chats read markup, mentions and links in a message, but not in its code spans. */
function asCode(name: string): string {
  return `\`${visible(name).replace(/[`<>&]/g, '_')}\``;
}

/** It has no arguments, and no reasons either, since Rego may quote arguments in them. */
function textOf({ subject, callCount, tools }: ApprovalRequest, url: string): string {
  const listed = tools.map(({ server, tool, count }) => `${count} × ${asCode(`${server}.${tool}`)}`);
  if (tools.reduce((sum, { count }) => sum + count, 0) < callCount) listed.push('and others');
  return `${asCode(subject)} asks for approval of ${counted(callCount, 'call')}: ${listed.join(', ')}. ${url}`;
}

export class Webhook {
  readonly #url: URL;
  readonly #headers = new Headers({ 'content-type': 'application/json', 'user-agent': 'codemode' });
  readonly #options: WebhookOptions;
  readonly #fetch: typeof fetch;
  readonly #underWay = new Set<Promise<void>>();

  constructor(target: string, options: WebhookOptions) {
    const url = new URL(target);
    const authorization = basicAuthorizationOf(url);
    if (authorization) this.#headers.set('authorization', authorization);
    this.#url = new URL(url.origin + url.pathname + url.search);
    this.#options = options;
    this.#fetch = createFetch({ env: options.env, limits: { connections: 4 } });
  }

  /** The request does not wait for this, and stands whatever comes of it. */
  post(request: ApprovalRequest, url: string): void {
    const { id } = request;
    if (this.#underWay.size >= MAX_UNDER_WAY) return this.#ended(id, 'too many others are still being sent');
    const body = JSON.stringify({ text: textOf(request, url), id, url });
    const delivery = this.#deliver(body).then((problem) => {
      this.#underWay.delete(delivery);
      this.#ended(id, problem);
    });
    this.#underWay.add(delivery);
  }

  async close(): Promise<void> {
    await Promise.race([Promise.all(this.#underWay), sleep(CLOSE_LIMIT_MS, undefined, { ref: false })]);
  }

  /** Gives the last problem, if no attempt succeeded. */
  async #deliver(body: string): Promise<string | undefined> {
    for (let attempt = 0; ; attempt++) {
      const failure = await this.#send(body);
      const delayMs = RETRY_AFTER_MS[attempt];
      if (!failure?.mayPass || delayMs === undefined) return failure?.problem;
      await sleep(delayMs, undefined, { ref: false });
    }
  }

  async #send(body: string): Promise<{ problem: string; mayPass: boolean } | undefined> {
    try {
      const init = { method: 'POST', headers: [...this.#headers], body, redirect: 'manual' as const };
      const response = await this.#fetch(this.#url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) });
      await response.body?.cancel();
      const { ok, status } = response;
      return ok ? undefined : { problem: `HTTP ${status}`, mayPass: status === 429 || status >= 500 };
    } catch (error) {
      return { problem: messageOf((error as Error).cause ?? error), mayPass: true };
    }
  }

  #ended(id: string, problem: string | undefined): void {
    const { telemetry, log } = this.#options;
    telemetry.approvalWebhook(problem === undefined ? 'sent' : 'failed');
    if (problem === undefined) return;
    log.warn({ approval_id: id, host: this.#url.host, cause: problem }, 'the approval webhook was not delivered');
  }
}
