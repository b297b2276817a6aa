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

/** Outermost first. */
export const enterpriseRewrites = (managementToken: string): Rewrite[] => [
  partitions,
  tokensByPlace,
  objectsInPlaces,
  logins(managementToken),
  keepAside('token', ({ body }) => ({ kept: pick(body, 'Namespace', 'Partition') })),
  keepAside('auth-method', ({ body }) => ({ kept: pick(body, 'NamespaceRules') })),
];
