import { EVENT_BUS_VARIABLE } from '../../lib/deployment/names.ts';
import { VARIABLES } from '../../lib/manifest/environment.ts';

const ofBoth = (key: keyof typeof VARIABLES.nomad): string[] => [VARIABLES.nomad[key], VARIABLES.consul[key]];

type Variables = readonly (readonly [names: readonly string[], meaning: string])[];

/** What the products' own CLIs read too. */
export const CLUSTER_VARIABLES: Variables = [
  [ofBoth('address'), '`address`'],
  [['CONSUL_HTTP_SSL'], "`true` means TLS even for an `http://` address, the manifest's included"],
  [ofBoth('token'), '`credential`, and the token that `init` and `uninstall` take for yours'],
  [['CONSUL_HTTP_TOKEN_FILE'], 'The same, from a file. It wins over `CONSUL_HTTP_TOKEN`'],
  [['NOMAD_REGION'], '`region`'],
  [
    ['CONSUL_NAMESPACE', 'CONSUL_PARTITION'],
    '`namespace` and `partition`, if the manifest gives no `address`. Otherwise they draw a warning. `default` counts as unset',
  ],
  [ofBoth('httpAuth'), '`httpAuth`'],
  [ofBoth('ca'), '`tls.ca`, from a file'],
  [ofBoth('caFolder'), 'A folder of authorities, for a connection that uses TLS and has no `tls.ca`'],
  [ofBoth('cert'), '`tls.cert`, from a file'],
  [ofBoth('key'), '`tls.key`, from a file'],
  [ofBoth('serverName'), '`tls.serverName`'],
  [
    ['NOMAD_SKIP_VERIFY', 'CONSUL_HTTP_SSL_VERIFY'],
    '`tls.skipVerify`, if the first is true or the second false, and the manifest gives neither `credential` nor `tls.ca`',
  ],
];

export const OTHER_VARIABLES: Variables = [
  [['AWS_PROFILE', 'AWS_REGION'], "The account and region. The AWS SDK's other variables and files work too"],
  [
    ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'],
    'The proxy for calls to clusters. The names may be in lower case',
  ],
  [['NODE_EXTRA_CA_CERTS'], "A file of authorities to trust besides Node's own, where no `tls.ca` is given"],
  [['NOMAD_NAMESPACE'], 'Ignored. `who-can` warns of that, and takes `--namespace`'],
  [[EVENT_BUS_VARIABLE], 'The bus to publish [events](events.md) on. Without it, the CLI publishes none'],
  [['NO_COLOR', 'FORCE_COLOR'], 'Turn colours off, or on where the output is no terminal'],
  [['COLUMNS'], 'The width that tables must fit, where the output is no terminal'],
  [
    ['XDG_CACHE_HOME'],
    "Where `login` keeps a cluster's authorities, and the sandbox its programs. By default `~/.cache`",
  ],
  [['PATH'], 'Where the sandbox looks for `nomad` and `consul` before it installs them'],
  [['STEWARD_NOMAD_VERSION'], 'The version of Nomad that the sandbox runs'],
];
