import { loginReply } from '../../events/login.ts';
import { signIdentity } from '../../lib/clients/aws/sts.ts';
import { MINUTE, systemClock } from '../../lib/core/clock.ts';
import { answerLogin } from '../../lib/issuing/issue.ts';
import { bindingOf } from '../../lib/issuing/proof.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { performRun } from '../../lib/run/lifecycle.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { SANDBOX_ROLE, startAws } from '../../sandbox/aws/stand-in.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { race, repeat, timeCalls, type Row } from './measure.ts';
import { keptAlive, vaultFor } from './peers.ts';
import { RULES } from './steward.ts';

/** Few, since Vault stops after 99 in all. */
const IN_A_ROW = 15;
const AT_ONCE = 500;
const REQUEST = { cluster: 'c', access: 'a', reason: '', requestId: '00000000', isRepeat: false };

const inARow = (call: () => Promise<unknown>): ReturnType<typeof timeCalls> =>
  timeCalls(() => repeat(IN_A_ROW, call));

async function signedEvent(): Promise<object> {
  const timing = { clock: systemClock, signal: AbortSignal.timeout(MINUTE) };
  return { request: REQUEST, proof: await signIdentity(timing, bindingOf('bench', REQUEST)) };
}

function requireIssued(reply: unknown): void {
  const parsed = loginReply.parse(reply);
  if ('refused' in parsed) throw new Error(parsed.refused.message);
}

export async function benchIssuing(): Promise<Row[]> {
  const [nomad, aws] = await Promise.all([startNomad(), startAws()]);
  // This process signs, and also stands for the functions of the burst. Nothing of the shell's may lead it to AWS.
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
  Object.assign(process.env, aws.env, { AWS_CONFIG_FILE: '/dev/null' });
  const api = keptAlive(nomad);
  await api('POST', '/v1/acl/policy/reader', { Name: 'reader', Rules: RULES.nomad });
  aws.secrets.createSecret({ Name: 'credential', SecretString: nomad.token });
  const cluster = {
    type: 'nomad',
    address: nomad.address,
    credential: { secret: 'credential' },
    policies: { reader: { rules: RULES.nomad } },
    access: { a: { awsRoles: [SANDBOX_ROLE], policies: ['reader'] } },
  };
  const document = { name: 'bench', clusters: { c: cluster } };
  const issuer = deployFunction(aws, document, 'issue-token');
  const issue = async (): Promise<void> => requireIssued(await issuer.invoke(await signedEvent()));
  for (let round = 0; round < 5; round++) await inARow(issue);

  // The stand-in runs eight of a function's processes at a time, so these are runs in this one, each with its own connections.
  const { manifest } = loadManifest(document);
  const options = { manifest, log: { info() {}, warn() {} }, timeAllowed: MINUTE, eventBus: 'default' };
  const event = await signedEvent();
  const start = performance.now();
  const burst = await Promise.allSettled(
    Array.from({ length: AT_ONCE }, () =>
      performRun(options, (run) => answerLogin(run, event, issuer.arn)).then(requireIssued),
    ),
  );
  const issued = burst.filter(({ status }) => status === 'fulfilled').length;
  const burstRow = [`${AT_ONCE} at once: ${issued} issued`, `${(performance.now() - start).toFixed(0)} ms`];

  const vault = await vaultFor('nomad', nomad);
  const rows = await race(5, {
    [`Vault, ${IN_A_ROW} in a row`]: vault && (() => inARow(() => vault.issue())),
    [`issue-token, ${IN_A_ROW} in a row`]: () => inARow(issue),
    'floor: create': () =>
      inARow(() => api('POST', '/v1/acl/token', { Type: 'client', Policies: ['reader'] })),
  }).finally(() => Promise.all([nomad.stop(), aws.stop(), vault?.stop()]));
  return [...rows, burstRow];
}
