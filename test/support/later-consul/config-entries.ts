import type { Call, Consul, Reply, Rewrite } from './rewrite.ts';

/** The kinds of config entry that 1.7.3 lacks, as agent/structs/config_entry*.go normalises them. */

const FIELDS =
  `Kind Name Sources Action Permissions HTTP PathExact PathPrefix Methods Header Exact Present Description Peer
  JWT Providers Meta Listeners Port Protocol Services Hosts TLS Enabled TransparentProxy MeshDestinationsOnly Certificate
  PrivateKey Issuer JSONWebKeySet Remote URI CacheDuration`.split(/\s+/);
const READERS = { Port: Number, Present: isTrue, Enabled: isTrue, MeshDestinationsOnly: isTrue };

function isTrue(value: unknown) {
  return String(value) === 'true';
}

/** DecodeConfigEntry: a field's name in any case, and text for a number or a boolean. */
function decode(value: any, field = ''): any {
  if (Array.isArray(value)) return value.map((item) => decode(item));
  if (field === 'Meta' || typeof value !== 'object') return READERS[field]?.(value) ?? value;
  const fields = Object.entries(value).map(([key, inner]) => {
    const known = FIELDS.find((one) => one.toLowerCase() === key.toLowerCase());
    if (!known) throw new Error(`invalid config key "${key}"`);
    return [known, decode(inner, known)];
  });
  return Object.fromEntries(fields);
}

const NORMALISERS = {
  'service-intentions'(entry) {
    for (const source of entry.Sources) {
      source.Type = 'consul';
      source.Precedence = (entry.Name === '*' ? 6 : 9) - Number(source.Name === '*');
      for (const { HTTP } of source.Permissions ?? [])
        HTTP.Methods &&= HTTP.Methods.map((one) => one.toUpperCase());
    }
    entry.Sources.sort((a, b) => b.Precedence - a.Precedence);
  },
  'ingress-gateway'(entry) {
    entry.TLS ??= { Enabled: false };
    for (const listener of entry.Listeners) listener.Protocol = (listener.Protocol ?? 'tcp').toLowerCase();
  },
  mesh(entry) {
    if ('Name' in entry) throw new Error('invalid config key "Name"');
  },
  'inline-certificate': () => undefined,
  'jwt-provider': (entry) => Object.assign(entry, { ClockSkewSeconds: 30 }),
};

const ok = (body: unknown): Reply => ({ status: 200, body });

/** state/config_entry.go: `Permissions` need a protocol that has requests. Only a write of intentions is checked. */
async function speaksHttp(call: Call, earlier: Consul, service: string) {
  const path = `/v1/config/service-defaults/${service}`;
  return (
    (await earlier({ ...call, method: 'GET', path, query: {}, body: undefined })).body.Protocol === 'http'
  );
}

export function laterEntries(): Rewrite {
  const entries = new Map<string, any>();
  let index = 1e6;

  async function write(call: Call, earlier: Consul): Promise<Reply> {
    const entry = decode(call.body);
    NORMALISERS[entry.Kind](entry);
    if (entry.Sources?.some((one) => one.Permissions) && !(await speaksHttp(call, earlier, entry.Name)))
      return {
        status: 500,
        body: `service "${entry.Name}" has protocol "tcp", which is incompatible with L7 intentions permissions`,
      };
    const key = `${entry.Kind}/${entry.Name ?? 'mesh'}`.toLowerCase();
    const { CreateIndex = ++index, ModifyIndex = 0 } = entries.get(key) ?? {};
    if (call.query.cas && Number(call.query.cas) !== ModifyIndex) return ok(false);
    entries.set(key, { ...entry, Hash: 2 ** 63, CreateIndex, ModifyIndex: ++index });
    return ok(true);
  }

  return async (call, earlier) => {
    const [route, kind = call.body?.Kind, name] =
      /^\/v1\/config(?:\/([^/]+))?(?:\/(.+))?$/.exec(call.path) ?? [];
    if (!route || !Object.hasOwn(NORMALISERS, kind)) return earlier(call);
    if (call.method === 'PUT')
      return write(call, earlier).catch(({ message }) => ({ status: 400, body: message }));
    if (!name) return ok([...entries.values()].filter(({ Kind }) => Kind === kind));
    const key = `${kind}/${decodeURIComponent(name)}`.toLowerCase();
    const entry = entries.get(key);
    if (call.method === 'GET')
      return entry ? ok(entry) : { status: 404, body: `Config entry not found for "${kind}"` };
    if (call.query.cas && Number(call.query.cas) !== entry?.ModifyIndex) return ok(false);
    entries.delete(key);
    return ok(call.query.cas ? true : {});
  };
}
