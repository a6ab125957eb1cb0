import type { Tool } from '@modelcontextprotocol/client';
import { receiveMessageOnPort, type MessagePort } from 'node:worker_threads';
import type { Caller } from '../../caller.ts';
import { Catalog, type ServerEntry, type View } from '../../catalog/catalog.ts';
import { Judge, type Call } from '../../gate/judge.ts';
import { parseJson } from '../../json.ts';
import type { Judgement, ServerUpdate, Update } from '../protocol.ts';
import type { Pulse } from '../pulse.ts';

function entryOf({ toolsJson, ...server }: ServerUpdate): ServerEntry {
  let tools: Tool[] | undefined;
  return {
    ...server,
    get tools() {
      return (tools ??= parseJson(toolsJson) as Tool[]);
    },
  };
}

/** A worker's copy of the configuration and the catalogue. It catches up before each use, even in mid-script. */
export class Replica {
  readonly #updates: MessagePort;
  readonly #pulse: Pulse;
  readonly #catalog = new Catalog();
  readonly #judge: Judge;
  #revision = '';

  constructor(updates: MessagePort, pulse: Pulse) {
    this.#updates = updates.on('message', (update: Update) => this.#apply(update));
    this.#pulse = pulse;
    this.#judge = new Judge(this.#catalog, (phase, server, tool) => pulse.enterPhase(phase, server, tool));
  }

  judge(call: Call): Judgement {
    this.#catchUp();
    try {
      return { verdict: this.#judge.judge(call), revision: this.#revision };
    } finally {
      this.#pulse.leavePhase();
    }
  }

  view(caller: Caller, servers?: string[]): View {
    this.#catchUp();
    return this.#catalog.view(this.#judge.rules.for(caller).script, servers);
  }

  #catchUp(): void {
    for (let next; (next = receiveMessageOnPort(this.#updates));) this.#apply(next.message as Update);
  }

  #apply(update: Update): void {
    if ('snapshot' in update) {
      this.#judge.update(update.snapshot);
      this.#revision = update.snapshot.revision;
    } else if ('server' in update) {
      this.#catalog.set(entryOf(update.server));
    } else {
      this.#catalog.delete(update.removed);
    }
  }
}
