import type { Dialect } from '../http/request.ts';

const REFUSED =
  /No cluster leader|Not ready to serve consistent reads|failed to get conn|node is not the leader|no servers$|No path to region/;
const INTERRUPTED =
  /rpc error: (rpc error: )*(EOF|.*(connection reset|broken pipe|stream closed|session shutdown|i\/o deadline))|^EOF|leadership lost|raft is already shutdown|timed out enqueuing/;

const REMEDIES: readonly (readonly [RegExp, string])[] = [
  [
    /expiration time cannot be more than/,
    'Shorten the TTL, or raise `acl.token_max_expiration_ttl` on the Nomad servers (24h by default).',
  ],
  [
    /expiration time cannot be less than/,
    'Lengthen the TTL, or lower `acl.token_min_expiration_ttl` on the Nomad servers.',
  ],
  [
    /Invalid namespace capability 'host-volume-/,
    'The `host-volume-*` capabilities need Nomad 1.10, and `host-volume-delete` needs 1.11.2.',
  ],
  [
    /Node Pools Governance"? is unlicensed/,
    "A namespace's `nodePoolConfig` and a pool's `schedulerConfig` need Nomad Enterprise. Remove that key.",
  ],
  [
    /Multi-Cluster (Vault|Consul)"? is unlicensed/,
    "A namespace's `vaultConfig` and `consulConfig` need Nomad Enterprise. Remove that key.",
  ],
  [
    /using non-existent quota/,
    'Quotas need Nomad Enterprise. There, declare this one under `quotas`. Otherwise remove `quota`.',
  ],
  [/ACL support disabled/, 'Enable ACLs on the Nomad agents, then bootstrap them.'],
  [/No path to region/, "Check the cluster's `region`, or else NOMAD_REGION."],
  [/cannot find role/, 'Correct its name, or declare it and run `steward apply`.'],
  [/HTTP request to an HTTPS server/, 'Start the address with https.'],
  [
    /Permission denied|ACL token expired|failed to parse signed token|token lookup failed: index error/,
    "Check that the cluster's credential is a live token with the right to do that. After a snapshot was restored, `steward init` recovers with the one before it. After a rebuild, start with `steward init --bootstrap`.",
  ],
];

export function nomadDialect(region: string | undefined): Dialect {
  return {
    tokenHeader: 'x-nomad-token',
    query: { region },
    retry(status, text) {
      if (status === 429 || (status === 500 && REFUSED.test(text))) return 'now';
      return status > 501 || (status === 500 && INTERRUPTED.test(text)) ? 'now-if-harmless' : 'later';
    },
    remedy: (text) => REMEDIES.find(([pattern]) => pattern.test(text))?.[1],
  };
}
