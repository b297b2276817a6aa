import { keepAside, mapObjects, pick, type Rewrite } from './rewrite.ts';

/** How the community edition, from 1.15 to 2.x, differs from 1.7.3. Paths are those of Consul's repository. */

const isNotFound = ({ status, body }) => status === 404 || (status === 403 && /ACL not found/.test(body));

/**
 * agent/acl_endpoint.go, ACLTokenDelete and ACLPolicyDelete: any "ACL not found" becomes this 404, and
 * those are also the words for a dead caller.
 */
const deletingWhatIsGone: Rewrite = async (call, earlier) => {
  if (call.method !== 'DELETE' || !call.kind) return earlier(call);
  if (isNotFound(await earlier({ ...call, method: 'GET' })))
    return { status: 404, body: `Cannot find ${call.kind.replace('-', ' ')} to delete` };
  return earlier(call);
};

/** agent/acl_endpoint.go, ACLTokenSelf. */
const selfOfDeadToken: Rewrite = async (call, earlier) => {
  const reply = await earlier(call);
  return call.id === 'self' && isNotFound(reply)
    ? { status: 404, body: 'Supplied token does not exist' }
    : reply;
};

/** agent/acl_endpoint.go, ACLTokenGet and ACLPolicyRead. A dead caller still gets its 403. */
const readingWhatIsGone: Rewrite = async (call, earlier) => {
  const reply = await earlier(call);
  if (call.method !== 'GET' || !call.id || reply.status !== 403 || !isNotFound(reply)) return reply;
  const self = await earlier({ ...call, path: '/v1/acl/token/self', kind: 'token', id: 'self', query: {} });
  return self.status === 200
    ? { status: 404, body: `Requested ${call.kind} does not exist: ACL not found` }
    : reply;
};

/** agent/structs/acl.go, ACLToken.Stub: a list has each token's secret. */
function secretsInLists(): Rewrite {
  const secrets = new Map<string, string>();
  return async (call, earlier) =>
    mapObjects(await earlier(call), (object) => {
      if (call.kind !== 'token') return object;
      if (object.SecretID) secrets.set(object.AccessorID, object.SecretID);
      return { ...object, SecretID: secrets.get(object.AccessorID) ?? '<hidden>' };
    });
}

/** agent/structs/acl.go, ACLServiceIdentities.Deduplicate: datacenters add up, even with an entry that has none and means all. */
const narrowerServices: Rewrite = (call, earlier) => {
  const given = call.body?.ServiceIdentities;
  if (!given) return earlier(call);
  const namesDatacenters = (name: string) => given.some((one) => one.ServiceName === name && one.Datacenters);
  const ServiceIdentities = given.filter((one) => one.Datacenters || !namesDatacenters(one.ServiceName));
  return earlier({ ...call, body: { ...call.body, ServiceIdentities } });
};

/** agent/structs/acl_templated_policy.go, Deduplicate: the first stays, whatever the datacenters of the others. */
const firstOfEach = (policies: any[]) =>
  policies.filter(
    (one, index) =>
      index ===
      policies.findIndex(
        ({ TemplateName, TemplateVariables }) =>
          TemplateName === one.TemplateName && TemplateVariables?.Name === one.TemplateVariables?.Name,
      ),
  );

/** agent/structs/acl.go: ACLRole, ACLToken and ACLTokenListStub all have both fields, so a list shows them too. */
const laterGrants = (kind: string) =>
  keepAside(kind, ({ body }) => ({
    kept: {
      ...pick(body, 'NodeIdentities'),
      ...(body.TemplatedPolicies && { TemplatedPolicies: firstOfEach(body.TemplatedPolicies) }),
    },
  }));

/**
 * agent/structs/acl.go, ACLAuthMethod. Its Config is stored as it was sent. The type is `kubernetes` to 1.7.3.
 * The default of TokenNameFormat is from the API's page on auth methods, which gives it for a creation only.
 */
const laterMethods = (kubernetesConfig: object) =>
  keepAside('auth-method', ({ id, body }) => ({
    kept: {
      ...(!id && { TokenNameFormat: '${auth_method_type}-${auth_method_name}' }),
      ...pick(body, 'Type', 'Config', 'DisplayName', 'MaxTokenTTL', 'TokenLocality', 'TokenNameFormat'),
    },
    standIns: { Type: 'kubernetes', Config: kubernetesConfig },
  }));

/** agent/structs/acl.go, ACLAuthMethodListStub. */
const methodsListedWithoutConfig: Rewrite = async (call, earlier) => {
  const reply = await earlier(call);
  return call.path === '/v1/acl/auth-methods'
    ? mapObjects(reply, (one) => ({ ...one, Config: undefined }))
    : reply;
};

/** agent/structs/acl.go, ACLBindingRule. 1.7.3 would check a selector and a bind name against a `kubernetes` method. */
const laterRules = () =>
  keepAside('binding-rule', ({ body }) => ({
    kept: pick(body, 'Selector', 'BindType', 'BindName', 'BindVars'),
    standIns: { BindType: 'service', BindName: 'stand-in' },
  }));

export const statuses = [deletingWhatIsGone, selfOfDeadToken, readingWhatIsGone];

/** Outermost first. */
export const fields = (kubernetesConfig: object): Rewrite[] => [
  secretsInLists(),
  narrowerServices,
  laterGrants('token'),
  laterGrants('role'),
  methodsListedWithoutConfig,
  laterMethods(kubernetesConfig),
  laterRules(),
];
