import { runSteward, showSteward } from './command-line.ts';
import { accepts, readToken, verify, type DemoContext, type Held } from './context.ts';

const VARIABLE = '/v1/var/orders';

/** A snapshot brings a deleted variable back, and does not bring back a token that leaked. */
export async function showRestore(context: DemoContext): Promise<void> {
  const { nomad, aws, say } = context;
  aws.s3.createBucket('backups');
  const apps = {
    ...context.clusters.nomad,
    snapshots: { bucket: 'backups' },
    policies: { nodes: { rules: 'node { policy = "read" }' } },
    tokens: { ci: { policies: ['nodes'] } },
  };
  const manifest = { name: 'shop', clusters: { apps } };
  const readCi = (): Held => readToken(aws, 'shop/apps/ci', nomad.api, '/v1/nodes');

  say('A cluster has a token and a variable, and a snapshot is saved.');
  await runSteward(context, manifest, 'apply --create --yes');
  await nomad.api('PUT', VARIABLE, { Items: { total: '42' } });
  await runSteward(context, manifest, 'snapshot save apps');

  say('The token leaks and is replaced. Then someone deletes the variable.');
  const leaked = readCi();
  await runSteward(context, manifest, 'rotate apps/ci --revoke-old');
  await nomad.api('DELETE', VARIABLE);

  await showSteward(context, manifest, 'snapshot restore apps --yes');
  verify(context, await accepts(nomad.api, VARIABLE, nomad.token), 'The variable is back.');
  verify(context, await readCi()(), 'The secret holds a token that works.');
  verify(context, !(await leaked()), 'The leaked token is in the snapshot, and is still refused.');
}
