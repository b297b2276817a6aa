// How each product declares a right and a login, and how a consumer tries them.
import { selfSigned } from '../acl/certificate.ts';
import { api, jwtMethod, logIn, PUBLIC_KEY } from '../acl/cluster.ts';
import { serviceAccountToken, startKubernetes } from '../acl/kubernetes.ts';
import { BY_HAND, RIGHTS } from './teams.ts';

const Name = BY_HAND;

async function nomad() {
  for (const right of RIGHTS) await api('PUT', `var/${right}`, { Items: { value: right } });
  const rules = (right: string) =>
    `namespace "default" { variables { path "${right}" { capabilities = ["read"] } } }`;
  const Config = {
    JWTValidationPubKeys: [PUBLIC_KEY],
    SigningAlgs: ['ES256'],
    ClaimMappings: { team: 'team' },
  };
  return {
    rules,
    method: jwtMethod(),
    selector: (claim: string) => `value.team == "${claim}"`,
    logIn,
    pathOf: (right: string) => `var/${right}`,
    handMade: {
      policy: [`acl/policy/${Name}`, { Name, Rules: rules(Name) }],
      method: { Name, Type: 'JWT', TokenLocality: 'local', MaxTokenTTL: '1h', Config },
      token: { Name, Type: 'client', Policies: [Name] },
    } as const,
  };
}

async function consul() {
  for (const right of RIGHTS) await api('PUT', `kv/${right}`, right);
  const rules = (right: string) => `key "${right}" { policy = "read" }`;
  const config = {
    host: await startKubernetes(),
    caCert: selfSigned(),
    serviceAccountJwt: serviceAccountToken('consul'),
  };
  const Config = { Host: config.host, CACert: config.caCert, ServiceAccountJWT: config.serviceAccountJwt };
  return {
    rules,
    method: { type: 'kubernetes', config },
    selector: (claim: string) => `serviceaccount.name == "${claim}"`,
    logIn: (claim: string, AuthMethod: string) =>
      api('POST', 'acl/login', { AuthMethod, BearerToken: serviceAccountToken(claim) }, ''),
    pathOf: (right: string) => `kv/${right}`,
    handMade: {
      policy: ['acl/policy', { Name, Rules: rules(Name) }],
      method: { Name, Type: 'kubernetes', Config },
      token: { Description: Name, Policies: [{ Name }] },
    } as const,
  };
}

export const PRODUCTS = { nomad, consul };
export type Product = Awaited<ReturnType<typeof nomad | typeof consul>>;

/** A refusal is an answer. Any other failure is the test's. */
const ifRefused = (error: Error) => {
  if (!/: 403 |not found/i.test(error.message)) throw error;
};

export const tryLogin = (product: Product, claim: string, method: string) =>
  product.logIn(claim, method).catch(ifRefused);

/** What the cluster lets this token do. */
export async function rightsOf(product: Product, token: string | undefined): Promise<string[]> {
  if (!token) return [];
  const answers = await Promise.all(
    RIGHTS.map((right) => api('GET', product.pathOf(right), undefined, token).catch(ifRefused)),
  );
  return RIGHTS.filter((_, index) => answers[index]);
}

/** Makes a login and a token by hand. Gives a function that reads all their values. */
export async function makeByHand({ handMade, selector }: Product) {
  const policy = await api('PUT', ...(handMade.policy as readonly [string, object]));
  const role = await api('PUT', 'acl/role', { Name, Policies: [{ Name }] });
  await api('PUT', 'acl/auth-method', handMade.method);
  const binding = { AuthMethod: Name, Selector: selector(Name), BindType: 'role', BindName: Name };
  const rule = await api('PUT', 'acl/binding-rule', binding);
  const token = await api('PUT', 'acl/token', handMade.token);
  const paths = [
    `role/${role.ID}`,
    `auth-method/${Name}`,
    `binding-rule/${rule.ID}`,
    `token/${token.AccessorID}`,
  ];
  return async () => {
    // Adoption writes an owner into a policy's description.
    const { Rules, CreateIndex } = await api('GET', `acl/policy/${policy?.ID ?? Name}`);
    return [Rules, CreateIndex, ...(await Promise.all(paths.map((path) => api('GET', `acl/${path}`))))];
  };
}
