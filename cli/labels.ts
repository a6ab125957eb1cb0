import { Command } from 'commander';
import { visible } from '../base/visible.ts';
import { addApiFlags, callApi, listAll, printTable, type ApiFlags } from './api-client.ts';

interface LabelFlags extends ApiFlags {
  caller?: string;
  json?: true;
  note?: string;
}

/** A label as the API gives it. */
interface Shown {
  caller: string;
  label: string;
  source: string;
  read: string;
  expires: string | null;
}

export function labelsCommand(): Command {
  const command = new Command('labels').description("list and clear callers' labels on a server, as one of its admins");
  addApiFlags(command.command('list').description('list the labels that callers carry'))
    .option('--caller <subject>', "list only this caller's labels")
    .option('--json', 'print JSON')
    .action(list);
  addApiFlags(command.command('clear <caller> [label]').description('clear one label of a caller, or all of them'))
    .option('--note <text>', 'record this reason in the audit log')
    .action(clear);
  return command;
}

async function list(flags: LabelFlags): Promise<void> {
  const all = await listAll<Shown>(flags, 'labels', { caller: flags.caller ?? '' }, 'after');
  if (flags.json) return console.log(visible(JSON.stringify(all)));
  if (all.length === 0) return console.error('There are no such labels.');
  const time = (iso: string | null): string => iso?.replace(/\.\d+/, '') ?? 'never';
  const rows = all.map(({ caller, label, source, read, expires }) => [
    caller,
    label,
    source,
    time(read),
    time(expires),
  ]);
  printTable([['CALLER', 'LABEL', 'FROM', 'READ', 'EXPIRES'], ...rows]);
}

async function clear(caller: string, label: string | undefined, flags: LabelFlags): Promise<void> {
  const answer = await callApi(flags, 'POST', '/labels/clear', { caller, label, note: flags.note });
  const names = (JSON.parse(answer) as { cleared: Shown[] }).cleared.map((each) => each.label).sort();
  const none = `${caller} has no label${label === undefined ? '' : ` ${label}`}, so nothing was cleared.`;
  console.log(visible(names.length > 0 ? `Cleared from ${caller}: ${names.join(', ')}.` : none));
}
