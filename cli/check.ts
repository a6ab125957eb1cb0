import { Command, InvalidArgumentError, Option } from 'commander';
import { isRecord, parseJson } from '../base/json.ts';
import type { CheckOptions } from './check-run.ts';
import { EXPECTATIONS, instantOf, READ_NAME, TOOL_NAME } from './check/notation.ts';
import { namespace, repeated } from './flag-values.ts';

/** As opposed to 1, which means that the check was made and failed. */
const EXIT_USAGE = 2;

const ONE_CALL = ['tool', 'resource', 'prompt'];
const CALL_OPTIONS = [
  'caller',
  'group',
  'claims',
  'arguments',
  'annotations',
  'earlier',
  'label',
  'executionLabel',
  'via',
  'time',
  'expect',
];

const NOTES = `
Each fault is printed as FILE:LINE:COLUMN: message. The exit code is 0 if all is
well, and 2 if the flags are wrong. It is 1 for an error, no resource at all, an
unexpected decision, or Rego that fails to evaluate.

These are only warnings: a missing Secret, an upstream that no policy grants, an
allow rule without an allow list, a pattern or label that matches nothing, and
self as the only approver in a policy that names an API key or a ServiceAccount.

A Secret is not missing if the files have it encrypted with SOPS, or have what
makes it: an ExternalSecret, a SealedSecret, a cert-manager Certificate, or a
VaultStaticSecret, VaultDynamicSecret or VaultPKISecret. The label and origins
of such a Secret are not checked.

No tool is ever called, and only --connect contacts upstreams. Without it, tool
names come from pins, arguments are not validated, and a tool counts as a write
unless --annotations or its McpUpstream says that it reads.

For a caller whom no policy grants anything or names, --expect deny fails, so
that a misspelt name cannot pass. Write --expect unknown-caller for a stranger.

A case needs expect, and one of tool, resource and prompt. Its other fields are
named after the flags, with lists in groups, earlier, labels and executionLabels.
An unknown field or upstream fails the case, and YAML anchors work. Cases are
independent, so no quota is used up.

--replay cannot judge a call whose policies read something that the log lacks.
Arguments need --audit-detail arguments, and must not be masked or redacted.
Groups and claims need --audit-detail claims, and history needs the execution's
earlier lines. Hidden tools, and annotations other than readOnlyHint, need
--connect. It assumes that every approval was given, and cannot know what a
script would have done after a refusal. A call is given the labels of those that
ended before it. Memory grows with the callers and tools, and not with the log.

--namespace takes the resources in that namespace or in none, and those of other
namespaces whose spec.namespaces matches it. It applies the annotation
codemode.dev/allowed-namespaces to the Secrets in the files. Secrets and
ConfigMaps are found by name alone, and a shadowed name is reported as used
twice. Without the flag, all files count as one namespace.`;

export function checkCommand(): Command {
  const command = new Command('check')
    .description('validate resources and Rego as the operator would, and test what they decide')
    .option('-f, --file <path>', 'check the resources in this file or folder; can be repeated', repeated, [])
    .option('--policy <file.rego>', 'apply this Rego to every caller and upstream; can be repeated', repeated, [])
    .option('--mcp-server <NAME=TRANSPORT:TARGET>', 'add a server, as serve does', repeated, [])
    .option('--mcp-config <file>', 'add the servers in this file, as serve does', repeated, [])
    .option('--namespace <name>', "check only this team's resources and those that are shared with it", namespace)
    .option('--connect', "list the upstreams' tools, to check patterns and arguments against them")
    .option('--strict', 'also fail on a warning, and on a replayed call that would change or cannot be judged')
    .option(
      '--external-secret <name>',
      'assume that Secrets with this name or pattern exist; can be repeated',
      repeated,
      [],
    )
    .addOption(
      new Option('--cases <file>', 'check the calls and expected decisions in this file; can be repeated')
        .argParser(repeated)
        .conflicts(ONE_CALL),
    )
    .addOption(
      new Option(
        '--replay <audit-log>',
        'list the recorded calls whose decision would change; the log may be gzipped or have other lines, and - reads standard input',
      ).conflicts([...ONE_CALL, 'cases']),
    )
    .option('--tool <SERVER/TOOL>', 'explain the decision on a call to this tool', toolName)
    .addOption(asked('--resource <SERVER/URI>', 'reading this resource', 'docs/file:///guide.md').conflicts('tool'))
    .addOption(asked('--prompt <SERVER/NAME>', 'getting this prompt', 'docs/review').conflicts(['tool', 'resource']))
    .option('--caller <subject>', 'make the call as this subject; a ServiceAccount gets its usual groups', 'anonymous')
    .option('--group <name>', 'put the caller in this group; can be repeated', repeated, [])
    .option('--claims <json>', "give the caller's token these claims", jsonObject, '{}')
    .option('--arguments <json>', 'give the call these arguments', jsonObject, '{}')
    .option('--annotations <json>', 'give the tool these annotations', jsonObject, '{}')
    .option(
      '--earlier <SERVER/TOOL>',
      'assume that the script has called this tool, and has its labels; can be repeated',
      toolNames,
      [],
    )
    .option('--label <name>', 'give the caller this label; can be repeated', repeated, [])
    .option('--execution-label <name>', 'give both the script and the caller this label; can be repeated', repeated, [])
    .addOption(
      new Option('--via <route>', 'make the call from a script or through the proxy')
        .choices(['script', 'proxy'])
        .default('script'),
    )
    .option('--time <iso-8601>', 'make the call at this time (default: now)', instant)
    .addOption(new Option('--expect <decision>', 'fail unless this is the decision').choices(EXPECTATIONS))
    .addHelpText('after', NOTES)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT_USAGE));

  return command.action(async (options: CheckOptions) => {
    if (options.file.length + options.policy.length + options.mcpConfig.length === 0) {
      command.error('error: nothing to check; give -f, --policy or --mcp-config');
    }
    const stray = command.options.find(
      (option) =>
        CALL_OPTIONS.includes(option.attributeName()) && command.getOptionValueSource(option.attributeName()) === 'cli',
    );
    if (stray && !(options.tool ?? options.resource ?? options.prompt))
      command.error(`error: ${stray.long} describes a call, so it needs --tool, --resource or --prompt`);

    const { runCheck } = await import('./check-run.ts');
    const { passed, lines } = await runCheck(options, process.env);
    console.log(lines.join('\n'));
    process.exitCode = passed ? 0 : 1;
  });
}

function toolNames(value: string, earlier: string[]): string[] {
  return repeated(toolName(value), earlier);
}

function asked(flags: string, what: string, example: string): Option {
  return new Option(flags, `explain the decision on ${what}`).argParser((value) => {
    if (!READ_NAME.test(value)) throw new InvalidArgumentError(`Expected the server first, as in ${example}.`);
    return value;
  });
}

function toolName(value: string): string {
  if (!TOOL_NAME.test(value)) throw new InvalidArgumentError('Expected SERVER/TOOL, such as github/create_issue.');
  return value;
}

/** Stays text, which is what the gate takes. */
function jsonObject(value: string): string {
  try {
    if (isRecord(parseJson(value))) return value;
  } catch {
    // Reported below, like any other value that is no object.
  }
  throw new InvalidArgumentError('Expected a JSON object.');
}

function instant(value: string): number {
  const ms = instantOf(value);
  if (Number.isNaN(ms)) throw new InvalidArgumentError('Expected a time with its zone, such as 2027-01-04T09:30:00Z.');
  return ms;
}
