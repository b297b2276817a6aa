import * as z from 'zod';
import { SECOND } from '../../lib/core/clock.ts';
import type { Nomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { deployRotation } from '../../sandbox/deployment.ts';

export const NAME = 'soak';
export const GRACE = 2 * SECOND;
export const TOKENS = Array.from({ length: 50 }, (_, index) => `t${index}`);
export const TENANTS = Array.from({ length: 30 }, (_, index) => `x${index}`);
const RULES = 'node { policy = "read" }';
const JWT = { jwksUrl: 'http://127.0.0.1:1/keys', boundAudiences: ['nomad'] };
const COUNTS: Record<string, number> = { single: 1, pair: 2, everywhere: 3 };

export function manifestFor(address: string, grace: number): object {
  const rotation = { grace: `${grace}ms` };
  const grants = [{ policies: ['reader'] }, { roles: ['readers'] }];
  const cluster = {
    type: 'nomad',
    address,
    credential: { secret: 'credential' },
    credentialRotation: rotation,
    prune: true,
    policies: { reader: { rules: RULES } },
    roles: { readers: { policies: ['reader'] } },
    authMethods: {
      ci: {
        type: 'JWT',
        maxTokenTtl: '15m',
        config: JWT,
        bindingRules: [{ bindType: 'role', bindName: 'readers' }],
      },
    },
    tokens: Object.fromEntries(TOKENS.map((key, index) => [key, { ...grants[index % 2], rotation }])),
    volumes: {
      single: { pluginId: 'mkdir' },
      pair: { pluginId: 'mkdir', count: 2 },
      everywhere: { pluginId: 'mkdir', count: 'all' },
      tenant: { pluginId: 'mkdir', onDemand: true },
    },
  };
  return { name: NAME, clusters: { apps: cluster } };
}

/** A person's change to a declared policy, for a sync to put back. */
export const drift = ({ api }: Nomad, Description: string): Promise<unknown> =>
  api('POST', '/v1/acl/policy/reader', { Name: 'reader', Rules: RULES, Description });

/** Makes objects that are not this manifest's. Returns the means to count those that have changed since. */
export async function plantForeigners({
  api,
  address,
  token,
  clients,
}: Nomad): Promise<() => Promise<number>> {
  const create = async (path: string, body: object, key: string): Promise<string> =>
    `${path}/${String(z.record(z.string(), z.unknown()).parse(await api('POST', path, body))[key])}`;
  await api('POST', '/v1/acl/policy/by-hand', { Name: 'by-hand', Rules: RULES });
  const method = {
    Name: 'by-hand',
    Type: 'JWT',
    TokenLocality: 'local',
    MaxTokenTTL: '1h',
    Config: { JWKSURL: JWT.jwksUrl },
  };
  const volume = { Volume: { Name: 'by-hand', PluginID: 'mkdir', NodeID: clients[0]?.nodeId } };
  const { Volume } = z
    .object({ Volume: z.object({ ID: z.string() }) })
    .parse(await api('PUT', '/v1/volume/host/create', volume));
  const paths = [
    '/v1/acl/token/self',
    '/v1/acl/policy/by-hand',
    `/v1/volume/host/${Volume.ID}`,
    await create(
      '/v1/acl/token',
      { Name: `${NAME}/apps/t0`, Type: 'client', Policies: ['by-hand'] },
      'AccessorID',
    ),
    await create('/v1/acl/role', { Name: 'by-hand', Policies: [{ Name: 'by-hand' }] }, 'ID'),
    await create('/v1/acl/auth-method', method, 'Name'),
    await create(
      '/v1/acl/binding-rule',
      { AuthMethod: 'by-hand', BindType: 'role', BindName: 'by-hand' },
      'ID',
    ),
  ];

  // A manifest of the same name in another account.
  const elsewhere = await startAws({ account: '999999999999' });
  elsewhere.secrets.createSecret({ Name: 'credential', SecretString: token });
  const tokens = { t0: { policies: 'by-hand' }, theirs: { policies: 'by-hand' } };
  await deployRotation(elsewhere, {
    name: NAME,
    clusters: { apps: { type: 'nomad', address, credential: { secret: 'credential' }, tokens } },
  });
  for (const key of Object.keys(tokens)) {
    const { SecretString } = elsewhere.secrets.getSecretValue({ SecretId: `${NAME}/apps/${key}` });
    paths.push(`/v1/acl/token/${storedToken.parse(JSON.parse(SecretString)).accessor_id}`);
  }
  await elsewhere.stop();

  // A volume's index moves when its node reports it, and its ModifyTime only when it is written.
  const revision = z
    .object({ ModifyIndex: z.number(), ModifyTime: z.unknown().optional() })
    .transform(({ ModifyIndex, ModifyTime }) => ModifyTime ?? ModifyIndex);
  const revisions = (): Promise<unknown[]> =>
    Promise.all(
      paths.map((path) =>
        api('GET', path).then(
          (object) => revision.parse(object),
          () => 'gone',
        ),
      ),
    );
  const before = await revisions();
  return async () =>
    (await revisions()).filter((now, index) => now === 'gone' || now !== before[index]).length;
}

export const storedToken = z.object({ secret_id: z.string(), accessor_id: z.string() });

/** How many volumes and binding rules there are beyond the declared ones, and how many of those are missing. */
export async function countDuplicates(
  { api }: Nomad,
  requested: ReadonlySet<string>,
): Promise<{ duplicates: number; missing: number }> {
  const volumes = z.array(z.object({ Name: z.string() })).parse(await api('GET', '/v1/volumes?type=host'));
  const rules = z
    .array(z.object({ AuthMethod: z.string() }))
    .parse(await api('GET', '/v1/acl/binding-rules'));
  const surplus = new Map<string, number>();
  const add = (name: string, count: number): unknown => surplus.set(name, (surplus.get(name) ?? 0) + count);
  for (const { Name } of volumes) add(Name, 1);
  for (const { AuthMethod } of rules) add(`rule of ${AuthMethod}`, 1);
  for (const [name, count] of Object.entries(COUNTS)) add(name, -count);
  for (const name of ['by-hand', 'rule of by-hand', 'rule of ci']) add(name, -1);
  for (const id of requested) add(`tenant-${id}`, -1);
  const total = (sign: number): number =>
    [...surplus.values()].reduce((sum, count) => sum + Math.max(0, sign * count), 0);
  return { duplicates: total(1), missing: total(-1) };
}
