import * as z from 'zod';
import { MINUTE } from '../../lib/core/clock.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { selectCluster } from '../../lib/manifest/selection.ts';
import { performRun } from '../../lib/run/lifecycle.ts';
import { audit } from '../../lib/tokens/migration/audit.ts';
import { retire } from '../../lib/tokens/migration/retire.ts';
import { deployRotation } from '../../sandbox/deployment.ts';
import { log } from '../views/terminal.ts';
import { accepts, verify, type DemoContext } from './context.ts';

const SECRET = 'terraform/monitoring';
const minted = z.object({ AccessorID: z.string(), SecretID: z.string() });
const shared = z.object({ nomad_token: z.string(), pager_key: z.string() });

export async function showMovingIn(context: DemoContext): Promise<void> {
  const { nomad, aws, clusters, say } = context;
  const works = (token: string): Promise<boolean> => accepts(nomad.api, '/v1/nodes', token);

  say(`Someone once made a token by hand, and put it in ${SECRET}.`);
  await nomad.api('POST', '/v1/acl/policy/monitoring', {
    Name: 'monitoring',
    Rules: 'node { policy = "read" }',
  });
  const old = minted.parse(
    await nomad.api('POST', '/v1/acl/token', {
      Name: 'monitoring',
      Type: 'client',
      Policies: ['monitoring'],
    }),
  );
  aws.secrets.createSecret({
    Name: SECRET,
    SecretString: JSON.stringify({ nomad_token: old.SecretID, pager_key: 'theirs' }),
  });

  const { manifest } = loadManifest({
    name: 'demo',
    clusters: { nomad: { ...clusters.nomad, credential: nomad.token } },
  });
  await performRun({ manifest, log, timeAllowed: 5 * MINUTE, eventBus: undefined }, async (run) => {
    const found = (await audit(run, 'nomad')).tokens.find(({ accessorId }) => accessorId === old.AccessorID);
    verify(
      context,
      found?.class === 'hand-made' && found.findings.includes('never-expires'),
      '`steward audit` finds it: hand-made, and it never expires.',
    );

    say("Steward rotates a successor, and delivers it to that secret's field.");
    const deliver = [{ secretsManager: { name: SECRET, field: 'nomad_token' } }];
    const tokens = { monitoring: { policies: ['monitoring'], deliver } };
    await deployRotation(aws, { name: 'moved-in', clusters: { nomad: { ...clusters.nomad, tokens } } });
    const now = shared.parse(JSON.parse(aws.secrets.getSecretValue({ SecretId: SECRET }).SecretString));
    verify(
      context,
      now.nomad_token !== old.SecretID && (await works(now.nomad_token)),
      'The field holds a new token, which works.',
    );
    verify(context, now.pager_key === 'theirs', 'The other field is as it was.');
    verify(context, await works(old.SecretID), 'The hand-made token still works.');

    say('`steward retire` takes its rights away, and `--undo` gives them back.');
    const request = { cluster: selectCluster(manifest, 'nomad'), accessors: [old.AccessorID], exported: [] };
    await retire(run, { ...request, action: 'retire' });
    verify(context, !(await works(old.SecretID)), 'Once retired, it is refused.');
    await retire(run, { ...request, action: 'undo' });
    verify(context, await works(old.SecretID), 'After --undo, it works again.');
  });
}
