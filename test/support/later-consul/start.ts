import { readFileSync } from 'node:fs';
import { agentApi } from '../../../sandbox/agents/agent-api.ts';
import { startConsul, type Consul as Agent } from '../../../sandbox/agents/consul.ts';
import { createCertificates } from '../certificates.ts';
import { startProxy, type ProxiedCall } from '../proxy.ts';
import { fields, statuses } from './community.ts';
import { laterEntries } from './config-entries.ts';
import { enterpriseRewrites } from './enterprise.ts';
import type { Call, Consul } from './rewrite.ts';

const ROUTE = /^\/v1\/acl\/(token|polic|role|auth-method|binding-rule)(?:y|ies|s)?(?:\/(.+))?$/;

function parse({ method, path: target, headers, body }: ProxiedCall): Call {
  const { pathname: path, searchParams } = new URL(target, 'http://consul.invalid');
  const [, stem, id] = ROUTE.exec(path) ?? [];
  return {
    method,
    path,
    kind: stem === 'polic' ? 'policy' : stem,
    id,
    query: Object.fromEntries(searchParams),
    token: headers['x-consul-token']?.toString() ?? headers.authorization?.replace('Bearer ', ''),
    body: path.startsWith('/v1/kv/') || !body ? body || undefined : JSON.parse(body),
  };
}

const forwardTo =
  ({ address }: Agent): Consul =>
  async ({ method, path, query, token = '', body }) => {
    const url = `${address}${path}?${new URLSearchParams(query).toString()}`;
    const response = await fetch(url, {
      method,
      headers: { 'x-consul-token': token },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
    return { status: response.status, body: await (response.ok ? response.json() : response.text()) };
  };

/** 1.7.3 stores such a method without calling its host. */
async function kubernetesConfig() {
  const { ca, stop } = await createCertificates();
  const CACert = readFileSync(ca, 'utf8');
  await stop();
  return { Host: 'https://127.0.0.1:1', CACert, ServiceAccountJWT: 'eyJhbGciOiJSUzI1NiJ9.e30.c2ln' };
}

/**
 * A model of a Consul from 1.15 on: the real 1.7.3, behind a proxy that rewrites only what differs. What it keeps
 * beside that server grants no access, and no later Consul's validation is modelled.
 */
export async function startLaterConsul({ enterprise = false } = {}): Promise<Agent> {
  const [agent, config] = await Promise.all([startConsul(), kubernetesConfig()]);
  const rewrites = [
    ...statuses,
    ...(enterprise ? enterpriseRewrites(agent.token) : []),
    laterEntries(),
    ...fields(config),
  ];
  const consul = rewrites.reduceRight<Consul>(
    (earlier, rewrite) => (call) => rewrite(call, earlier),
    forwardTo(agent),
  );

  const proxy = await startProxy(agent.address);
  proxy.onCall = async (call) => {
    const { status, body } = await consul(parse(call));
    return { status, body, headers: { 'content-type': status === 200 ? 'application/json' : 'text/plain' } };
  };
  return {
    ...agent,
    address: proxy.address,
    api: (method, path, body, as = agent.token) => agentApi(proxy.address)(method, path, body, as),
    stop: () => proxy.stop().then(agent.stop),
  };
}
