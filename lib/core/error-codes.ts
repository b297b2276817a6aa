/** When the same work is worth trying again. */
export type Retry =
  /** It was refused before anything happened. */
  | 'now'
  /** Its outcome is unknown, so only if doing it twice does no harm. */
  | 'now-if-harmless'
  /** In another run, once a node has joined, a disk is mounted or a token is replaced. */
  | 'later'
  | 'never';

/** Users' programs match on these, so none is ever renamed. */
export const ERROR_CODES = {
  // What a person wrote or asked for
  'already-bootstrapped': 'later',
  ambiguous: 'never',
  declined: 'later',
  exec: 'later',
  forbidden: 'never',
  incomplete: 'later',
  'invalid-context': 'later',
  'invalid-event': 'never',
  'invalid-header': 'later',
  'invalid-manifest': 'later',
  'invalid-name': 'later',
  'invalid-variable': 'later',
  'no-vpc': 'later',
  unconfirmed: 'later',
  undeclared: 'never',
  undeployable: 'later',
  'unreadable-file': 'later',
  unresolved: 'later',
  unsupported: 'later',
  'unusable-secret': 'later',
  'unwritable-file': 'later',
  usage: 'later',

  // Calls to a cluster or to AWS
  'bad-reply': 'later',
  conflict: 'later',
  deadline: 'later',
  denied: 'later',
  'not-deployed': 'later',
  rejected: 'later',
  remote: 'later',
  'stale-read': 'later',
  tls: 'later',
  unpublished: 'later',
  unreachable: 'later',
  unreplicated: 'later',

  // Runs and plans
  blocked: 'never',
  failed: 'later',
  interrupted: 'later',
  'too-many': 'later',
  unexpected: 'later',
  'unknown-format': 'later',

  // Tokens
  abandoned: 'later',
  'deleted-secret': 'later',
  'foreign-secret': 'later',
  'missing-policy': 'later',
  'missing-secret': 'later',
  'no-secret': 'later',
  'no-token': 'later',
  'other-cluster': 'later',
  refused: 'later',
  'rotation-failed': 'later',
  'rotation-off': 'later',
  'shared-secret': 'later',
  'stale-manifest': 'later',
  'still-alive': 'later',
  superseded: 'later',
  unchanged: 'later',
  unproven: 'later',

  // Short tokens
  'bad-proof': 'never',
  'bad-ttl': 'never',
  'not-admitted': 'never',
  'stale-proof': 'never',

  // Volumes and nodes
  claimed: 'never',
  held: 'never',
  'name-conflict': 'later',
  'no-hook': 'later',
  'no-instance-id': 'later',
  'no-node': 'later',
  'node-unreachable': 'later',
  'not-drained': 'never',
  'not-ready': 'later',
  'path-missing': 'later',
  surplus: 'never',

  // The sandbox
  'agent-refused': 'later',
  demo: 'later',
  'install-failed': 'later',
  'no-free-port': 'later',
  'program-missing': 'later',
  'sandbox-failed': 'later',
  'sandbox-stopped': 'later',
} as const satisfies Record<string, Retry>;

/** One of Steward's, or the name of an AWS exception, such as `AccessDeniedException`. */
export type ErrorCode = keyof typeof ERROR_CODES | Capitalize<string>;

export const isAwsCode = (name: string): name is Capitalize<string> => /^[A-Z]/.test(name);

const RETRIES = new Map<string, Retry>(Object.entries(ERROR_CODES));

export const retryOf = (code: ErrorCode): Retry => RETRIES.get(code) ?? 'later';
