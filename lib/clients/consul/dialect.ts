import type { Dialect } from '../http/request.ts';

const REFUSED =
  /No cluster leader|rate limit exceeded|Not ready to serve consistent reads|error getting client|node is not the leader|in legacy mode|Raft leader not found|No known Consul servers|Remote DC has no server currently reachable|No path to datacenter/;
const INTERRUPTED =
  /rpc error making call: .*(EOF|connection reset|broken pipe|stream closed|i\/o deadline)|leadership lost/;

/** The release that brought each field which an older server refuses. */
const SINCE = new Map(
  Object.entries({
    NodeIdentities: 'Consul 1.8.1',
    TemplatedPolicies: 'Consul 1.17',
    BindVars: 'Consul 1.17',
    DisplayName: 'Consul 1.8',
    MaxTokenTTL: 'Consul 1.8',
    TokenLocality: 'Consul 1.8',
    TokenNameFormat: 'Consul 1.22.7',
    Namespace: 'Consul Enterprise',
    NamespaceRules: 'Consul Enterprise 1.8',
    Partition: 'Consul Enterprise 1.11',
  }),
);

/** A secondary datacenter that does not replicate tokens has no local tokens, auth methods or binding rules. */
export const NO_TOKEN_REPLICATION = {
  answer: /Token replication is required|Local tokens are disabled/,
  remedy:
    "Set `acl.enable_token_replication` on this datacenter's servers, or declare that in the primary datacenter.",
};

const REMEDIES: readonly (readonly [RegExp, string])[] = [
  [
    /ExpirationTime cannot be more than/,
    'Consul before 1.16 caps the TTL at 24h: shorten it, use `never`, or upgrade.',
  ],
  [
    /Namespaces (are|is) a Consul Enterprise|Partitions are a Consul Enterprise/i,
    'Remove `namespace` and `partition`, and unset CONSUL_NAMESPACE and CONSUL_PARTITION.',
  ],
  [NO_TOKEN_REPLICATION.answer, NO_TOKEN_REPLICATION.remedy],
  [
    /Type should be one of|unknown auth method type/,
    'The type `jwt` needs Consul 1.8, `oidc` Consul Enterprise 1.8, and `aws-iam` Consul 1.12.',
  ],
  [
    /unknown BindType/,
    'The bind type `node` needs Consul 1.8.1, and `templated-policy` and `policy` at least Consul 1.17.',
  ],
  [
    /invalid keys: .*OIDCClient(Assertion|UsePKCE)/,
    '`oidcClientAssertion` and `oidcClientUsePkce` need Consul Enterprise 1.22: upgrade it, or remove those keys.',
  ],
  [/ACL support disabled/, 'Enable ACLs on the Consul agents, then bootstrap them.'],
  [/No such ACL (policy|role)/, 'Correct its name, or declare it and run `steward apply`.'],
  [/HTTP request to an HTTPS server/, 'Start the address with https.'],
  [
    /Permission denied|ACL not found|token does not exist/,
    'Check that the cluster\'s credential is a live token with `acl = "write"`. After a snapshot was restored, `steward init` recovers with the one before it.',
  ],
];

export const consulDialect: Dialect = {
  tokenHeader: 'x-consul-token',
  retry(status, text) {
    if (status === 429 || (status >= 500 && REFUSED.test(text))) return 'now';
    return status > 501 || (status === 500 && INTERRUPTED.test(text)) ? 'now-if-harmless' : 'later';
  },
  remedy(text) {
    const [, field] = /json: unknown field "(\w+)"/.exec(text) ?? [];
    if (!field) return REMEDIES.find(([pattern]) => pattern.test(text))?.[1];
    return `This server is too old for ${field}, which needs ${SINCE.get(field) ?? 'a later Consul'}: upgrade it, or remove that key.`;
  },
};
