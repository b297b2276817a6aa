/** When the same work is worth trying again. */
export type Retry =
  /** It was refused before anything happened. */
  | 'now'
  /** Its outcome is unknown, so only if doing it twice does no harm. */
  | 'now-if-harmless'
  /** In another run, once a node has joined, a disk is mounted or a token is replaced. */
  | 'later'
  | 'never';

export interface Explanation {
  readonly cause: string;
  readonly remedy: string;
}

/** Users' programs match on these, so none is ever renamed. `npm run docs` makes their reference from this table. */
export const ERROR_CODES = {
  // What a person wrote or asked for
  'already-bootstrapped': {
    cause: "Someone else has bootstrapped the cluster's ACLs.",
    remedy:
      'Set `NOMAD_TOKEN` or `CONSUL_HTTP_TOKEN` to a management token, and run `steward init` without `--bootstrap`.',
  },
  ambiguous: {
    cause:
      'A `nodeId` fits several nodes, two volumes have one name on one node, or a restore cannot tell which snapshot you mean.',
    remedy: 'Give the id, or more of it, or keep the declarations apart.',
  },
  declined: {
    cause: 'You answered no, and nothing was changed.',
    remedy: 'None is needed.',
  },
  exec: {
    cause: 'The command that Steward was to run could not start, or failed.',
    remedy: 'Check its name, `PATH` and its own output.',
  },
  forbidden: {
    cause:
      'The manifest does not allow the request, or it would harm what Steward relies on, such as the token that it acts as.',
    remedy: 'Change the request or the declaration, as the message says.',
  },
  incomplete: {
    cause: "Neither the manifest nor the environment gives a cluster's address or credential.",
    remedy: 'Add the key to the manifest, or set the variable that the message names.',
  },
  'invalid-context': {
    cause: 'A context value of the ready-made CDK app is unknown or wrong.',
    remedy: 'Correct it. For a new subnet, run `cdk context --clear`.',
  },
  'invalid-event': {
    cause: 'A function got an event that it does not take.',
    remedy: 'Correct the event, or find what else sends to the function or its queue.',
  },
  'invalid-header': {
    cause: "A header's name is reserved, or its value is not printable ASCII.",
    remedy: 'Check `headers`, and the secrets that it names, for line breaks.',
  },
  'invalid-manifest': {
    cause: 'The manifest, or a file that it names, breaks a rule or a limit.',
    remedy: 'Correct each fault that `steward validate` lists.',
  },
  'invalid-name': {
    cause: 'A name is `.` or `..`, which no URL can hold.',
    remedy: 'Choose another name.',
  },
  'invalid-variable': {
    cause: 'An environment variable has a value that cannot be used.',
    remedy: 'Correct or unset the variable that the message names.',
  },
  'no-vpc': {
    cause: 'The construct was asked for its `connections`, and is in no VPC.',
    remedy: 'Give it `vpc`.',
  },
  unconfirmed: {
    cause: 'The command must ask first, and has no terminal.',
    remedy: 'Read the plan, then pass `--yes`.',
  },
  undeclared: {
    cause: 'The manifest has nothing of that name.',
    remedy: 'Correct the name, or declare it. A function knows only the deployed manifest.',
  },
  undeployable: {
    cause: 'The manifest is valid and cannot be deployed, as when it has a secret outside Secrets Manager.',
    remedy: 'Change what the message names.',
  },
  'unreadable-file': {
    cause: 'A file or folder is missing, too large, not UTF-8 or not yours to read.',
    remedy: 'Check its path, content and permissions.',
  },
  unresolved: {
    cause:
      'A secret, parameter, file or variable that the manifest names is missing, or holds no usable value.',
    remedy: 'Check its name, account and region, or create it.',
  },
  unsupported: {
    cause:
      "The server's version or edition lacks a feature, or Steward cannot work out what the server would do.",
    remedy: 'Upgrade every server to the version in the message, or do without the feature.',
  },
  'unusable-secret': {
    cause:
      'A place in `deliver` holds something other than a token, or is a parameter that is not encrypted.',
    remedy: 'Name another place or a `field`. If nothing needs the value, pass `--overwrite`.',
  },
  'unwritable-file': {
    cause: 'A file cannot be written, or given its owner.',
    remedy: 'Check that its folder exists, has room and may be written by this user.',
  },
  usage: {
    cause: 'A flag or an argument is wrong.',
    remedy: 'See `steward COMMAND --help`.',
  },

  // Calls to a cluster or to AWS
  'bad-reply': {
    cause: 'A reply is too long, or is not what that product sends.',
    remedy: "Check that the cluster's `address` and `type` agree.",
  },
  conflict: {
    cause: 'Another run or a person changed the same thing at the same time.',
    remedy: 'Run it again.',
  },
  deadline: {
    cause: "The run's time ended before its work did.",
    remedy: 'The next run takes up the rest. If it keeps happening, look for a slow cluster.',
  },
  denied: {
    cause: "The cluster refused Steward's token for this call.",
    remedy: 'Give the credential the rights that the message names, or replace it with `steward init`.',
  },
  'not-deployed': {
    cause: 'The function does not exist in this account and region.',
    remedy: "Check the account, the region and the manifest's name, or deploy it.",
  },
  rejected: {
    cause: 'The cluster refused the request, as for a namespace that does not exist.',
    remedy: "Correct what the server's words in the message name.",
  },
  remote: {
    cause: 'A deployed function crashed or timed out.',
    remedy: "Read the function's log.",
  },
  'stale-read': {
    cause: 'Secrets Manager does not yet return a value that was just written.',
    remedy: 'Run it again.',
  },
  tls: {
    cause: "The server's certificate is not trusted, or the client's cannot be used.",
    remedy: 'Check `tls.ca`, `tls.serverName`, `tls.cert` and `tls.key`.',
  },
  unpublished: {
    cause: "EventBridge refused some of Steward's events.",
    remedy: 'Check the event bus, and the permission to put events on it.',
  },
  unreachable: {
    cause: 'A cluster or an AWS service did not answer.',
    remedy:
      'Check the address, the proxy and the network. In a VPC, each AWS service needs a NAT gateway or an endpoint.',
  },
  unreplicated: {
    cause: 'An object was written, and has not reached this region.',
    remedy: 'Check the replication from the authoritative region.',
  },

  // Runs and plans
  blocked: {
    cause:
      "A change is unsafe or impossible, as when the object is in use or someone else's, or names a policy that does not exist.",
    remedy: 'Do what the plan says beside the change.',
  },
  failed: {
    cause: "A function's run had failures.",
    remedy: 'Go by the code of each failure, in the reply or the log.',
  },
  interrupted: {
    cause: 'A signal stopped the command.',
    remedy: 'Run it again.',
  },
  'too-many': {
    cause: "The work is past one of Steward's limits.",
    remedy: 'Declare or ask for less at once, as the message says.',
  },
  unexpected: {
    cause: 'Something failed that Steward has no explanation for.',
    remedy: 'Report it as a bug, with the stack from the log.',
  },
  'unknown-format': {
    cause: 'A record that Steward keeps is from a later version, or was edited by hand.',
    remedy: 'Upgrade Steward, or repair the record as the message says.',
  },

  // Tokens
  abandoned: {
    cause: 'A new token could not be published, so its rotation was given up.',
    remedy: 'The next rotation starts afresh.',
  },
  'deleted-secret': {
    cause: "The token's secret is scheduled for deletion.",
    remedy: 'Restore the secret, or remove the token from the manifest.',
  },
  'foreign-secret': {
    cause: "A secret or a place holds someone else's value, such as a hand-made token or another manifest's.",
    remedy:
      'Give the token a secret of its own, and `deliver` it. If nothing needs the value, pass `--overwrite`.',
  },
  'missing-policy': {
    cause: 'A token names a policy or role that the cluster lacks.',
    remedy: 'Correct the name, or declare it and run `steward apply`.',
  },
  'missing-secret': {
    cause: "The token's secret does not exist.",
    remedy: 'Deploy the manifest, or pass `--create`.',
  },
  'no-secret': {
    cause: "The cluster's credential has no secret of its own.",
    remedy: 'Write `credential: { secret: NAME }`, with no `field`.',
  },
  'no-token': {
    cause: 'The secret holds no token that Steward has rotated.',
    remedy: "Name the token's own secret, or rotate it.",
  },
  'other-cluster': {
    cause: 'The stored token is for another address or region than the one in use.',
    remedy:
      'Check `NOMAD_ADDR`, `NOMAD_REGION`, `CONSUL_HTTP_ADDR` and `--via`. If the cluster has moved, pass `--overwrite`.',
  },
  refused: {
    cause: 'The cluster does not accept the token.',
    remedy: 'Rotate the token, or get another.',
  },
  'rotation-failed': {
    cause: "Secrets Manager's rotation was given up, or has not finished.",
    remedy: 'Read the `Token Rotation Failed` event or the log of `rotate-token`, then run `steward rotate`.',
  },
  'rotation-off': {
    cause: "Someone turned off the secret's rotation.",
    remedy: 'Run the command in the message.',
  },
  'shared-secret': {
    cause: "A credential's secret has other keys beside a hand-made token.",
    remedy: 'Give the credential a secret of its own.',
  },
  'stale-manifest': {
    cause: 'The local manifest differs from the deployed one.',
    remedy: 'Add `--remote`, update the checkout, or deploy it. `--force` goes by the local one.',
  },
  'still-alive': {
    cause: 'A token that was to be revoked still works.',
    remedy: 'Run the command in the message.',
  },
  superseded: {
    cause: 'Another write of the secret overtook this rotation.',
    remedy: 'The next rotation starts afresh.',
  },
  unproven: {
    cause: 'The new token is not the current one, so the old ones were not revoked.',
    remedy: 'Run it again.',
  },
  wiped: {
    cause: 'A Nomad cluster refuses its credential and is not bootstrapped, so it has lost its state.',
    remedy: 'Restore a snapshot, or start afresh with `steward init CLUSTER --bootstrap`.',
  },

  // Short tokens
  'bad-proof': {
    cause: 'The proof of identity is malformed, or STS refused it.',
    remedy: 'Use `steward login`, with AWS credentials that work.',
  },
  'bad-ttl': {
    cause: "The time asked for is under a minute, or over the entry's `maxTtl`.",
    remedy: 'Change `--ttl`, or leave it out.',
  },
  'not-admitted': {
    cause: 'The caller is no IAM role that the entry names.',
    remedy: 'Use another AWS profile, or add the role to `awsRoles` and deploy.',
  },
  'stale-proof': {
    cause: 'The proof of identity was not signed within a minute of now.',
    remedy: "Set your machine's clock.",
  },

  // Volumes and nodes
  claimed: {
    cause: 'An allocation or a sticky claim holds the volume.',
    remedy: 'Stop the job or delete the claim, then try again.',
  },
  held: {
    cause: 'An empty volume would take the place of one with data, whose node is lost.',
    remedy: 'Bring the node back, or give up its data as the message says.',
  },
  'name-conflict': {
    cause: 'The node has a volume of that name that the servers do not list, as after they were rebuilt.',
    remedy:
      'Look for it in other namespaces. If its record is lost, first declare its `nodeId` and `hostPath`.',
  },
  'no-hook': {
    cause: "An Auto Scaling group lacks Steward's lifecycle hook, or its timeout is too short.",
    remedy: 'Run the command in the message.',
  },
  'no-instance-id': {
    cause: 'A ready node has no instance id in `instanceIdAttribute`, so it would end undrained.',
    remedy:
      'Let Nomad reach the instance metadata, correct the attribute, or list the pool in `nodes.poolsOutsideEc2`.',
  },
  'no-node': {
    cause: 'No node that is up matches the volume or the request.',
    remedy: 'Start a node that matches, or wait for it to join.',
  },
  'node-unreachable': {
    cause: "Nomad cannot reach the volume's node.",
    remedy: 'Bring the node back, or purge it if it is gone for good.',
  },
  'not-drained': {
    cause: 'A node still ran jobs when its time was over.',
    remedy: "Check those jobs' `kill_timeout` and `shutdown_delay`, and whether a person changed the drain.",
  },
  'not-ready': {
    cause: 'The volume, or its CSI plugin, did not become ready in time.',
    remedy: "Look at `nomad plugin status`, or the log of the node's agent.",
  },
  'path-missing': {
    cause: 'The `hostPath` does not exist on the node.',
    remedy: 'Mount or create it there.',
  },
  surplus: {
    cause: 'Two runs made the volume at once, on different nodes.',
    remedy: 'Delete the one that you do not want.',
  },

  // Snapshots
  'broken-snapshot': {
    cause: 'A snapshot was cut short, or does not match its own sums.',
    remedy: 'For a save, run it again. For a restore, choose another snapshot.',
  },
  'locked-snapshot': {
    cause: 'The token that was saved with a snapshot has expired, is refused in it, or cannot mint another.',
    remedy: 'Choose another snapshot. Run `steward init`, so that later ones have a lasting credential.',
  },
  'no-bucket': {
    cause: 'No stack has made a bucket for snapshots in this account and region.',
    remedy: 'Check the account and region, deploy the manifest, or set `snapshots.bucket`.',
  },
  'no-snapshot': {
    cause: 'The cluster has no snapshot, or none with that id.',
    remedy: 'Run `steward snapshot list`.',
  },
  'open-bootstrap': {
    cause:
      "A restored snapshot matches a reset file that was left on Nomad's leader, so anyone can bootstrap.",
    remedy: 'Delete `acl-bootstrap-reset` on each server.',
  },
  'public-bucket': {
    cause: 'The bucket for snapshots does not block all public access, so nothing is saved in it.',
    remedy: 'Turn on all four of its Block Public Access settings.',
  },

  // The sandbox
  'agent-refused': {
    cause: "One of the sandbox's agents refused a call.",
    remedy: "Go by the agent's words in the message.",
  },
  demo: {
    cause: 'A step of the demo did not show what it claims.',
    remedy: 'Report it as a bug, with the output.',
  },
  'install-failed': {
    cause: 'Nomad or Consul could not be installed for the sandbox.',
    remedy: 'Remove the folder in the message and try again, or put your own on `PATH`.',
  },
  'no-free-port': {
    cause: 'The sandbox found no free ports on loopback.',
    remedy: 'Stop other sandboxes.',
  },
  'program-missing': {
    cause: 'The sandbox needs a program that is not on `PATH`, or `steward synth` needs `aws-cdk-lib`.',
    remedy: 'Install it. With micromamba, mamba or conda, the sandbox fetches its own.',
  },
  'sandbox-failed': {
    cause: "One of the sandbox's programs ended or timed out as it started.",
    remedy: 'Read the end of its log, in the message.',
  },
  'sandbox-stopped': {
    cause: 'The sandbox was asked to start a program while it was stopping.',
    remedy: 'Start a new sandbox.',
  },
} as const satisfies Record<string, Explanation>;

/** One of Steward's, or the name of an AWS exception, such as `AccessDeniedException`. */
export type ErrorCode = keyof typeof ERROR_CODES | Capitalize<string>;

export const isAwsCode = (name: string): name is Capitalize<string> => /^[A-Z]/.test(name);

/** The same work would fail again, whatever happens meanwhile. It is apart from the table, which no function then carries. */
const NEVER_RETRIED: readonly ErrorCode[] = [
  'ambiguous',
  'forbidden',
  'invalid-event',
  'undeclared',
  'blocked',
  'bad-proof',
  'bad-ttl',
  'not-admitted',
  'stale-proof',
  'claimed',
  'held',
  'not-drained',
  'surplus',
];

export const retryOf = (code: ErrorCode): Retry => (NEVER_RETRIED.includes(code) ? 'never' : 'later');
