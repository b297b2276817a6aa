import * as z from 'zod';
import type { AgentApi } from '../../sandbox/agents/agent-api.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { deployRotation } from '../../sandbox/deployment.ts';
import { JWKS_URL, RULES } from './acl.ts';
import { CLUSTERS, tokenIn, NAME, secretOf, type Cluster } from './clusters.ts';
import type { Part, Stage } from './part.ts';

const Name = 'by-hand';

/** Makes an object, and gives its path. */
async function create(api: AgentApi, path: string, body: object, key = 'ID'): Promise<string> {
  return `${path}/${String(z.record(z.string(), z.unknown()).parse(await api('PUT', path, body))[key])}`;
}

async function plantInNomad({ nomad: { api, clients } }: Stage): Promise<string[]> {
  await api('PUT', `/v1/acl/policy/${Name}`, { Name, Rules: RULES.nomad });
  const volume = { Name, PluginID: 'mkdir', NodeID: clients[0]?.nodeId };
  const { Volume } = z
    .object({ Volume: z.object({ ID: z.string() }) })
    .parse(await api('PUT', '/v1/volume/host/create', { Volume: volume }));
  const token = { Name: secretOf('nomad', 't0'), Type: 'client', Policies: [Name] };
  const method = {
    Name,
    Type: 'JWT',
    TokenLocality: 'local',
    MaxTokenTTL: '1h',
    Config: { JWKSURL: JWKS_URL },
  };
  return [
    `/v1/acl/policy/${Name}`,
    `/v1/volume/host/${Volume.ID}`,
    await create(api, '/v1/acl/token', token, 'AccessorID'),
    await create(api, '/v1/acl/role', { Name, Policies: [{ Name }] }),
    await create(api, '/v1/acl/auth-method', method, 'Name'),
    await create(api, '/v1/acl/binding-rule', { AuthMethod: Name, BindType: 'role', BindName: Name }),
  ];
}

async function plantInConsul({ consul: { api } }: Stage): Promise<string[]> {
  const token = { Description: secretOf('consul', 't0'), Policies: [{ Name }] };
  return [
    await create(api, '/v1/acl/policy', { Name, Rules: RULES.consul }),
    await create(api, '/v1/acl/role', { Name, Policies: [{ Name }] }),
    await create(api, '/v1/acl/token', token, 'AccessorID'),
  ];
}

/** The tokens of a manifest that has the same name, in another account. */
async function plantNamesakes(stage: Stage, cluster: Cluster): Promise<string[]> {
  const { address, token } = stage[cluster];
  const elsewhere = await startAws({ account: '999999999999' });
  try {
    elsewhere.secrets.createSecret({ Name: 'credential', SecretString: token });
    const tokens = { t0: { policies: Name }, theirs: { policies: Name } };
    const declared = { type: cluster, address, credential: { secret: 'credential' }, tokens };
    await deployRotation(elsewhere, { name: NAME, clusters: { [cluster]: declared } });
    return Object.keys(tokens).map(
      (key) => `/v1/acl/token/${tokenIn(elsewhere, secretOf(cluster, key)).accessor_id}`,
    );
  } finally {
    await elsewhere.stop();
  }
}

const PLANTERS = { nomad: plantInNomad, consul: plantInConsul };

/** A volume's index moves when its node reports it, and its ModifyTime only when it is written. */
const revision = z
  .object({ ModifyIndex: z.number(), ModifyTime: z.unknown().optional() })
  .transform(({ ModifyIndex, ModifyTime }) => ModifyTime ?? ModifyIndex);

/** T4 and A3: objects that are not this manifest's, among them the token that it was first given. */
export async function foreignObjects(stage: Stage): Promise<Part> {
  async function plant(cluster: Cluster) {
    const paths = [...(await PLANTERS[cluster](stage)), ...(await plantNamesakes(stage, cluster))];
    return ['/v1/acl/token/self', ...paths].map(
      (path) => async () => revision.parse(await stage[cluster].api('GET', path)),
    );
  }

  const readers = (await Promise.all(CLUSTERS.map(plant))).flat();
  const before = await Promise.all(readers.map((read) => read()));
  return {
    work: {},
    actors: [],
    async countHarm() {
      const after = await Promise.all(readers.map((read) => read().catch(() => 'gone')));
      return { foreignTouched: after.filter((now, index) => now !== before[index]).length };
    },
  };
}
