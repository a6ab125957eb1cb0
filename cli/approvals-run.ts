/** What `codemode approvals` does. A script chose much of what it prints, so all of it goes through `visible`. */
import { outline, stringIn } from '../base/json-text.ts';
import { visible } from '../base/visible.ts';
import { shownPlanText, type ShownPlan } from '../runtime/approvals/plan-text.ts';
import { callApi, listAll, printTable } from './api-client.ts';
import type { ApprovalFlags } from './approvals.ts';

/** A request as the API gives it. */
interface Summary {
  id: string;
  caller: string;
  status: string;
  reasons: string[];
  url: string;
  created: string;
  expires: string;
  call_count: number;
  tools: { server: string; tool: string; count: number }[];
  policies: { name: string; approvers: string[]; approved: boolean }[];
  decisions: { decision: string; by: string; time: string; note?: string }[];
}

interface Detail extends Summary, Pick<ShownPlan, 'stopped'> {
  already_ran: { server: string; tool: string; count: number; write: boolean }[];
  script?: string;
}

/** The link from a report or a chat does as well as the id at its end. */
function pathOf(idOrLink: string): string {
  return `/approvals/${encodeURIComponent(idOrLink.split('/').at(-1) || idOrLink)}`;
}

function printLines(lines: string[]): void {
  console.log(lines.map(visible).join('\n'));
}

export async function list(flags: ApprovalFlags): Promise<void> {
  const all = await listAll<Summary>(
    flags,
    'approvals',
    { status: flags.status, caller: flags.caller ?? '' },
    'before',
  );
  if (flags.json) return printLines([JSON.stringify(all)]);
  if (all.length === 0) return console.error('There are no such requests that you can see.');
  const rows = all.map(({ id, status, created, caller, call_count, tools }) => {
    const names = tools.map(({ server, tool }) => `${server}.${tool}`);
    if (tools.reduce((left, { count }) => left - count, call_count) > 0) names.push('…');
    return [id, status, created.replace(/\.\d+/, ''), caller, String(call_count), names.join(', ')];
  });
  printTable([['ID', 'STATUS', 'ASKED', 'CALLER', 'CALLS', 'TOOLS'], ...rows]);
}

export async function show(id: string, flags: ApprovalFlags): Promise<void> {
  const json = await callApi(flags, 'GET', pathOf(id));
  if (flags.json) return printLines([json]);
  const request = JSON.parse(json) as Detail;
  printLines([
    `Caller:   ${request.caller}`,
    `Status:   ${request.status}`,
    `Asked:    ${request.created}`,
    `Expires:  ${request.expires}`,
    `Page:     ${request.url}`,
    ...request.reasons.map((reason) => `Reason:   ${reason}`),
    ...request.policies.map(({ name, approvers }) => `Policy:   ${name}, which asks ${approvers.join(' or ')}`),
    ...request.decisions.map(
      ({ decision, by, time, note }) => `Decision: ${decision}, by ${by} at ${time}${note ? `: ${note}` : ''}`,
    ),
    '',
  ]);
  // The arguments are taken from the text, since parsing would round their numbers.
  const parts = outline(json, { calls: { $items: {} } }, Infinity).members!.get('calls')!.items!;
  const calls = parts.map(({ members }) => ({
    server: stringIn(members!.get('server'))!,
    tool: stringIn(members!.get('tool'))!,
    json: members!.get('arguments')!.text,
  }));
  const alreadyRan = request.already_ran.map((earlier) => ({ ...earlier, isWrite: earlier.write }));
  console.log(shownPlanText({ calls, alreadyRan, stopped: request.stopped }));
  // The bar keeps a line of the script from passing for one of ours.
  const script = flags.script ? request.script?.replaceAll('\t', '  ').split(/\r?\n/) : undefined;
  if (script) printLines(['', 'The script:', ...script.map((line) => `  | ${line}`)]);
}

export async function decide(id: string, decision: string, flags: ApprovalFlags): Promise<void> {
  const request = JSON.parse(await callApi(flags, 'POST', pathOf(id), { decision, note: flags.note })) as Summary;
  const open = request.policies.filter(({ approved }) => !approved).map(({ approvers }) => approvers.join(' or '));
  const outcome = request.status === 'pending' ? `still waits for ${open.join(', and for ')}` : `is ${request.status}`;
  printLines([`The request of ${request.caller} ${outcome}.`]);
}
