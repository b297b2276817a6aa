import { keepAside, mapObjects, pick, type Rewrite } from './rewrite.ts';

/**
 * How Enterprise differs. Its source is closed, so this follows the API's pages, in website/content/api-docs/. Only
 * tokens are kept in namespaces and partitions: every other object, and the caller, is in the default ones.
 */

const PARTITIONS = ['default', 'west'];
const DEFAULT = { Namespace: 'default', Partition: 'default' };

/** admin-partitions.mdx, "List all Partitions". */
const partitions: Rewrite = async (call, earlier) =>
  call.path === '/v1/partitions'
    ? { status: 200, body: PARTITIONS.map((Name) => ({ Name })) }
    : earlier(call);

/**
 * acl/tokens.mdx: a call covers the caller's namespace unless it gives `ns`, and a list takes `*` for all of them.
 * No page gives `partition` a wildcard.
 */
const tokensByPlace: Rewrite = async (
  { query: { ns = 'default', partition = 'default', ...query }, ...rest },
  earlier,
) => {
  const call = { ...rest, query };
  if (call.kind !== 'token' || call.method === 'PUT' || call.id === 'self') return earlier(call);
  const isHere = ({ Namespace, Partition }) => Partition === partition && (ns === '*' || Namespace === ns);
  const found = await earlier({ ...call, method: 'GET' });
  if (found.status !== 200) return earlier(call);
  if (!call.id) return { ...found, body: found.body.filter(isHere) };
  return isHere(found.body) ? earlier(call) : { status: 403, body: 'ACL not found' };
};

/** acl/tokens.mdx and its neighbours: each object says where it is. */
const objectsInPlaces: Rewrite = async (call, earlier) => {
  const reply = await earlier(call);
  return call.kind ? mapObjects(reply, (object) => ({ ...DEFAULT, ...object })) : reply;
};

/**
 * acl/auth-methods.mdx: a login's token goes to the namespace that the method's rules bind, and is deleted with the
 * method. No bearer token is checked, and the first rule always matches.
 */
function logins(managementToken: string): Rewrite {
  const methods = new Map<string, string>();
  return async (call, earlier) => {
    const asServer = (method: string, kind: string, id?: string, body?: object) =>
      earlier({
        method,
        kind,
        id,
        body,
        path: `/v1/acl/${kind}${id ? `/${id}` : ''}`,
        query: {},
        token: managementToken,
      });
    if (call.path === '/v1/acl/login') {
      const { Name, NamespaceRules } = (await asServer('GET', 'auth-method', call.body.AuthMethod)).body;
      const token = await asServer('PUT', 'token', undefined, {
        Namespace: NamespaceRules?.[0].BindNamespace ?? 'default',
      });
      methods.set(token.body.AccessorID, Name);
      return token;
    }
    const reply = await earlier(call);
    if (call.method === 'DELETE' && call.kind === 'auth-method' && reply.status === 200)
      for (const [accessor, method] of methods)
        if (method === call.id) await asServer('DELETE', 'token', accessor);
    if (call.kind !== 'token') return reply;
    return mapObjects(reply, (token) => ({ ...token, AuthMethod: methods.get(token.AccessorID) }));
  };
}

/** namespaces.mdx: an update replaces the whole namespace, and each default gains its id. One that is missing is refused. */
function namespaces(): Rewrite {
  const all = new Map<string, any>([
    [
      'default',
      { Name: 'default', Description: 'Builtin Default Namespace', CreateIndex: 1, ModifyIndex: 1 },
    ],
  ]);
  let index = 1e6;
  return async (call, earlier) => {
    if (call.path === '/v1/namespaces') return { status: 200, body: [...all.values()] };
    const [route, name = call.body?.Name] = /^\/v1\/namespace(?:\/(.+))?$/.exec(call.path) ?? [];
    if (!route) return earlier(call);
    const stored = all.get(name.toLowerCase());
    if (call.method === 'GET') return stored ? { status: 200, body: stored } : { status: 404, body: '' };

    async function resolve(kind: string, links: any[] = []) {
      const { body } = await earlier({ ...call, method: 'GET', path: `/v1/acl/${kind}`, body: undefined });
      return links.map(({ Name }) => ({ Name, ID: body.find((one) => one.Name === Name)?.ID }));
    }
    const PolicyDefaults = await resolve('policies', call.body.ACLs?.PolicyDefaults);
    const RoleDefaults = await resolve('roles', call.body.ACLs?.RoleDefaults);
    if ([...PolicyDefaults, ...RoleDefaults].some(({ ID }) => !ID))
      return { status: 500, body: 'No such link' };
    const indexes = { CreateIndex: stored?.CreateIndex ?? ++index, ModifyIndex: ++index };
    const body = { ...call.body, ACLs: { PolicyDefaults, RoleDefaults }, ...indexes };
    all.set(name.toLowerCase(), body);
    return { status: 200, body };
  };
}

/** Outermost first. */
export const enterpriseRewrites = (managementToken: string): Rewrite[] => [
  partitions,
  tokensByPlace,
  namespaces(),
  objectsInPlaces,
  logins(managementToken),
  keepAside('token', ({ body }) => ({ kept: pick(body, 'Namespace', 'Partition') })),
  keepAside('auth-method', ({ body }) => ({ kept: pick(body, 'NamespaceRules') })),
];
