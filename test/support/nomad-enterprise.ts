import { agentApi } from '../../sandbox/agents/agent-api.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startProxy, type ProxiedCall, type Verdict } from './proxy.ts';

const ROUTE = /^\/v1\/(quota|sentinel\/polic|namespace)(?:y|ies|s)?(?:\/(.+))?$/;
const NAMESPACE_FIELDS = ['Quota', 'NodePoolConfiguration', 'VaultConfiguration', 'ConsulConfiguration'];

const json = (body?: unknown): Verdict =>
  body ? { status: 200, body, headers: { 'content-type': 'application/json' } } : { status: 200, body: '' };
const refusal = (status: number, body: string): Verdict => ({ status, body });

/** Go gives back every field of a struct, and none that it does not know. */
const resourcesOf = (sent: any) => ({
  CPU: sent.CPU ?? 0,
  Cores: sent.Cores ?? 0,
  MemoryMB: sent.MemoryMB ?? 0,
  MemoryMaxMB: sent.MemoryMaxMB ?? 0,
  Devices:
    sent.Devices?.map(({ Name, Count }) => ({ Name, Count, Constraints: null, Affinities: null })) ?? null,
  NUMA: null,
  SecretsMB: 0,
  Storage: { VariablesMB: sent.Storage?.VariablesMB ?? 0, HostVolumesMB: sent.Storage?.HostVolumesMB ?? 0 },
});

const limitOf = ({ Region, RegionLimit, VariablesLimit }: any) => ({
  Region,
  RegionLimit: {
    ...resourcesOf(RegionLimit),
    NodePools:
      RegionLimit.NodePools?.map((pool) => ({ NodePool: pool.NodePool, ...resourcesOf(pool) })) ?? null,
  },
  VariablesLimit: VariablesLimit ?? null,
  Hash: 'aGFzaA==',
});

/**
 * A model of Nomad Enterprise: the real community server, behind a proxy that stores quotas, Sentinel policies and a
 * namespace's further fields, in the shapes of Nomad's Go client. It checks no token for those, and enforces none.
 */
export async function startNomadEnterprise(): ReturnType<typeof startNomad> {
  const agent = await startNomad();
  const stores = { quota: new Map<string, any>(), 'sentinel/polic': new Map<string, any>() };
  const aside = new Map<string, any>();
  let index = 0;

  async function namespaces(
    method: string,
    path: string,
    name: string | undefined,
    sent: any,
  ): Promise<Verdict> {
    if (method === 'GET') {
      const found: any = await agent.api('GET', path).catch(() => undefined);
      const whole = (one: any) => ({ ...one, ...aside.get(one.Name) });
      return found ? json(name ? whole(found) : found.map(whole)) : 'pass';
    }
    if (method === 'DELETE') {
      aside.delete(name!);
      return 'pass';
    }
    if (sent.Quota && !stores.quota.has(sent.Quota))
      return refusal(500, `namespace "${sent.Name}" using non-existent quota "${sent.Quota}"`);
    const only = (isAside: boolean) =>
      Object.fromEntries(Object.entries(sent).filter(([key]) => NAMESPACE_FIELDS.includes(key) === isAside));
    await agent.api(method, path, only(false));
    aside.set(sent.Name, only(true));
    return json();
  }

  function answer({ method, path: target, body }: ProxiedCall): Verdict | Promise<Verdict> {
    const [path = ''] = target.split('?');
    const [, kind, name] = ROUTE.exec(path) ?? [];
    if (!kind) return 'pass';
    const sent = body ? JSON.parse(body) : undefined;
    if (kind === 'namespace') return namespaces(method, path, name, sent);
    const store: Map<string, any> = stores[kind];
    if (method === 'GET' && !name) return json([...store.values()].map(({ Policy: _text, ...stub }) => stub));
    if (method === 'GET')
      return store.has(name!)
        ? json(store.get(name!))
        : refusal(404, `${kind === 'quota' ? 'Quota' : 'Sentinel policy'} not found`);
    if (method === 'DELETE') {
      if (kind === 'quota' && [...aside.values()].some(({ Quota }) => Quota === name))
        return refusal(500, 'a namespace refers to the quota');
      store.delete(name!);
      return json();
    }
    index++;
    const indexes = { CreateIndex: store.get(sent.Name)?.CreateIndex ?? index, ModifyIndex: index };
    const limits = kind === 'quota' && { Limits: sent.Limits?.map(limitOf) ?? null };
    store.set(sent.Name, { Description: '', ...sent, ...limits, ...indexes });
    return json();
  }

  const proxy = await startProxy(agent.address);
  proxy.onCall = answer;
  return {
    ...agent,
    address: proxy.address,
    api: (method, path, body, as = agent.token) => agentApi(proxy.address)(method, path, body, as),
    stop: () => proxy.stop().then(agent.stop),
  };
}
