/** Time from a policy edit to its enforcement on every replica, with real pods on the cluster in KUBECONFIG. */
import { startDriver } from '../test/cluster/driver.ts';
import { commandsUnder } from '../test/cluster/manual.ts';
import { openSite } from '../test/cluster/site.ts';

const REPLICAS = 3;
const EDITS = 20;

const site = await openSite();
try {
  await site.helm('install', 'codemode', 'charts/codemode', '--wait', `--set=runtime.replicas=${REPLICAS}`);
  await site.shell(commandsUnder('Add an upstream and a policy'));
  await site.kubectl('create', 'role', 'edit-policy', '--verb=patch', '--resource=codemodepolicies.codemode.dev');
  await site.kubectl(
    'create',
    'rolebinding',
    'edit-policy',
    '--role=edit-policy',
    `--serviceaccount=${site.name}:demo-agent`,
  );
  const urls = await site.poolUrls();
  const driver = await startDriver(site, 'bench/cluster-pod.ts');

  const rows: Record<string, object> = {};
  for (const edit of ['deny list', 'Rego']) {
    const times: number[] = await driver.call('timeEdits', edit, EDITS, site.name, urls);
    times.sort((a, b) => a - b);
    rows[edit] = { replicas: urls.length, edits: EDITS, 'median ms': times[EDITS / 2], 'slowest ms': times.at(-1) };
  }
  await driver.stop();
  console.table(rows);
} finally {
  await site.close();
}
