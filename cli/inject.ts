import { isUtf8 } from 'node:buffer';
import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { Command, InvalidArgumentError } from 'commander';
import { LIMIT_CEILINGS, MIN_MEMORY_MB } from '../api/limits.ts';
import { POD_MEMORY_CEILING_MB } from '../api/sizing.ts';
import { VERSION } from '../api/version.ts';
import { integer, repeated } from './flag-values.ts';
import type { SidecarOptions } from './sidecar/container.ts';
import type { Source } from './sidecar/inject.ts';

const NOTES = `
The sidecar is a native one, so it is ready before the app starts and does not
keep a Job from ending. It meets the restricted Pod Security Standard. The chart's
values do not reach it, so give it a proxy or tracing with --env. If the app uses
a proxy, the app's NO_PROXY must have 127.0.0.1.

It changes Pods, PodTemplates, Deployments, StatefulSets, DaemonSets,
ReplicaSets, ReplicationControllers, Jobs, CronJobs and Argo Rollouts, also in a
List. It skips a pod with the annotation codemode.dev/inject: "false".

Injecting twice changes nothing. With other options, it replaces the whole
sidecar, including your edits. Other lines stay as they are, except that CRs and
empty documents are dropped, and a list or map that it adds to is printed again
if it is an alias or in flow style.

It prints nothing if the input is an unrendered template, or if a pod:
  - uses one of the sidecar's names, or has its ports in ports or probes;
  - has hostNetwork, since everything on the node could call as that pod;
  - has shareProcessNamespace or hostPID, which would expose the credentials;
  - gives another container the Secret codemode-credentials, or reads the pool's
    Secret codemode-store.

Examples:
  codemode inject agent.yaml | kubectl apply -f -
  helm template my-agent ./chart | codemode inject --image registry.example.com/codemode:${VERSION}
  docker run -i --rm codemode:${VERSION} inject < agent.yaml`;

export function injectCommand(): Command {
  // The sidecar is not root, and so cannot count on a lower one.
  const port = integer(1024, 65_535);
  return new Command('inject')
    .description('add the sidecar to the workloads in Kubernetes YAML, and print the result')
    .argument('[files...]', 'the YAML or JSON files to read (default: -, which is standard input)')
    .option('-f, --file <file>', 'read this file, as if it were an argument', repeated)
    .option('--image <image>', 'run the sidecar from this image', `codemode:${VERSION}`)
    .option('--port <port>', 'serve the app on this loopback port', port, 3000)
    .option('--admin-port <port>', 'serve probes and metrics on this port', port, 9464)
    .option('--admin-host <address>', 'open the admin port on this address; use :: in an IPv6 cluster', '0.0.0.0')
    .option('--pool-size <count>', 'run scripts on at most this many threads', integer(1, 256), 2)
    .option(
      '--memory-ceiling-mb <mb>',
      'let no policy or caller give a script more memory than this',
      integer(MIN_MEMORY_MB, LIMIT_CEILINGS.memoryMb),
      POD_MEMORY_CEILING_MB,
    )
    .option(
      '--env <NAME=VALUE>',
      'give the sidecar this environment variable, such as HTTPS_PROXY; can be repeated',
      addVariable,
    )
    .option('--env-from-secret <name>', "give the sidecar this Secret's entries as environment variables")
    .addHelpText('after', NOTES)
    .action(async (named: string[], { file = [], ...options }: SidecarOptions & { file?: string[] }) => {
      const { inject } = await import('./sidecar/inject.ts');
      const files = [...file, ...named];
      const sources = await Promise.all((files.length > 0 ? files : ['-']).map(readSource));
      process.stdout.write(inject(sources, options));
    });
}

function addVariable(assignment: string, variables: SidecarOptions['env'] = []): SidecarOptions['env'] {
  const [, name, value] = /^([\w.-]+)=(.*)$/s.exec(assignment) ?? [];
  if (name === undefined || value === undefined) throw new InvalidArgumentError('Write it as NAME=VALUE.');
  return [...variables, { name, value }];
}

async function readSource(file: string): Promise<Source> {
  if (file === '-' && process.stdin.isTTY) throw new Error('name a file, or pipe YAML to standard input');
  const [name, bytes] = file === '-' ? ['standard input', await buffer(process.stdin)] : [file, await readFile(file)];
  if (!isUtf8(bytes)) throw new Error(`${name}: it is not UTF-8 text`);
  return { name, text: bytes.toString() };
}
