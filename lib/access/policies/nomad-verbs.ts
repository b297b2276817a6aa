// What Nomad's levels and capabilities allow. The facts are those of its `acl` package, and of the endpoints that take
// one capability in the place of another.

import { parseRange } from '../../values/versions.ts';
import { denies, strongestLevel, words, type Rule, type RuleType, type Server } from './rule.ts';

type Table = Readonly<Record<string, readonly string[]>>;

export interface NomadType extends RuleType {
  readonly levels: readonly string[];
  /** What `capabilities` may hold, besides `deny`. */
  readonly capabilities: readonly string[];
}

const LEVELS = words('deny read write scale');

const lookUp = (table: Table, word = ''): readonly string[] =>
  Object.hasOwn(table, word) ? (table[word] ?? []) : [];

const withIncluded = (verbs: readonly string[], includes: Table): string[] => [
  ...new Set([...verbs, ...verbs.flatMap((verb) => lookUp(includes, verb))]),
];

/** Capabilities add up, unless one of the rules denies. */
function capabilitiesOf(rules: readonly Rule[], levels: Table): string[] {
  if (rules.some(denies)) return [];
  return rules.flatMap(({ level, capabilities = [] }) => [...lookUp(levels, level), ...capabilities]);
}

const named = (verbs: readonly string[], levels: Table, includes: Table = {}): NomadType => ({
  verbs,
  hasNames: true,
  levels: LEVELS,
  capabilities: verbs,
  includes,
  allowedBy: (rules) => withIncluded(capabilitiesOf(rules, levels), includes),
});

const PARTS_OF_SUBMIT_JOB = words(`
  register-job revert-job deregister-job purge-job evaluate-job plan-job tag-job-version stable-job scale-job parse-job
  fail-deployment pause-deployment promote-deployment unblock-deployment cancel-deployment set-alloc-health-deployment
  gc-allocation pause-allocation force-periodic-job delete-service-registration`);
const READ = words(`
  list-jobs read-job parse-job csi-list-volume csi-read-volume read-job-scaling list-scaling-policies
  read-scaling-policy host-volume-read`);
const WRITE = words(`
  submit-job dispatch-job alloc-exec alloc-lifecycle read-fs read-logs csi-write-volume csi-mount-volume
  host-volume-create submit-recommendation`);
const IN_NO_LEVEL = words(`
  alloc-node-exec csi-register-plugin host-volume-write host-volume-register host-volume-delete sentinel-override`);
const SCALING_POLICIES = words('list-scaling-policies read-scaling-policy');
const SCALE = [...SCALING_POLICIES, 'read-job-scaling', 'scale-job'];

const NAMESPACE_INCLUDES = {
  'submit-job': PARTS_OF_SUBMIT_JOB,
  // Whoever asks who may submit a job means this call.
  'register-job': ['submit-job'],
  'purge-job': ['deregister-job'],
  'dispatch-job': ['force-periodic-job'],
  'read-fs': ['read-logs'],
  'read-job': ['read-job-scaling', 'csi-read-volume'],
  'list-jobs': ['csi-list-volume'],
  'csi-mount-volume': ['csi-read-volume', 'csi-list-volume'],
  'csi-read-volume': ['csi-list-volume'],
  'host-volume-write': words('host-volume-register host-volume-create host-volume-delete host-volume-read'),
  'host-volume-register': ['host-volume-create', 'host-volume-read'],
  'host-volume-create': ['host-volume-read'],
};

const hasNarrowScale = parseRange('version', '< 1.11.1');

function allowedInNamespace(rules: readonly Rule[], { version }: Server): string[] {
  const scale =
    version && hasNarrowScale?.(version) ? SCALE : [...SCALE, 'read-job', 'submit-recommendation'];
  const held = capabilitiesOf(rules, { read: READ, write: [...READ, ...WRITE], scale });
  const readsJobs = held.includes('list-jobs') && held.includes('read-job');
  return withIncluded(readsJobs ? [...held, ...SCALING_POLICIES] : held, NAMESPACE_INCLUDES);
}

const namespace: NomadType = {
  ...named([...new Set([...WRITE, ...IN_NO_LEVEL, ...READ, ...PARTS_OF_SUBMIT_JOB])], {}, NAMESPACE_INCLUDES),
  groups: {
    read: READ,
    write: [...WRITE, ...IN_NO_LEVEL, ...PARTS_OF_SUBMIT_JOB].filter((verb) => !/^(read|parse)-/.test(verb)),
  },
  allowedBy: allowedInNamespace,
};

/** A `deny` cancels only its own block. Another rule for the same path still grants. */
const variable: NomadType = {
  ...named(words('read write destroy list'), {}, { read: ['list'] }),
  levels: [],
  allowedBy: (rules) =>
    withIncluded(
      rules.flatMap((rule) => capabilitiesOf([rule], {})),
      { read: ['list'] },
    ),
};

/** Of these a cluster has one, and its strongest level counts. */
const single = (levels: Table, includes: Table): NomadType => ({
  verbs: [...new Set(Object.values(levels).flat())],
  hasNames: false,
  levels: LEVELS,
  capabilities: [],
  includes,
  allowedBy(rules) {
    // Unlike Consul, Nomad ranks `read` above `list`.
    const others = rules.filter(({ level }) => level !== 'list');
    return lookUp(levels, strongestLevel(others) ?? strongestLevel(rules));
  },
});

const readWrite = single({ write: ['write', 'read'], read: ['read'] }, { write: ['read'] });

/** The level `write` gives each capability, whatever `capabilities` denies. */
function withCapabilities(
  base: NomadType | undefined,
  read: readonly string[],
  write: readonly string[],
): NomadType {
  const capabilities = [...write, ...read];
  return {
    verbs: [...(base?.verbs ?? []), ...capabilities],
    hasNames: false,
    levels: LEVELS,
    capabilities,
    includes: { write: ['read', ...capabilities], read },
    allowedBy: (rules, server) => [
      ...(base?.allowedBy(rules, server) ?? []),
      ...(strongestLevel(rules) === 'write' ? capabilities : capabilitiesOf(rules, { read })),
    ],
  };
}

const POOL = words('write delete read');
const MOUNTS = words('mount-readwrite mount-readonly');

export const NOMAD_TYPES: ReadonlyMap<string, NomadType> = new Map(
  Object.entries({
    operator: withCapabilities(
      readWrite,
      words('license-read keyring-read'),
      words('snapshot-save keyring-rotate keyring-delete'),
    ),
    namespace,
    variable,
    node_pool: named(POOL, { read: ['read'], write: POOL }),
    host_volume: named(
      MOUNTS,
      { read: ['mount-readonly'], write: MOUNTS },
      { 'mount-readwrite': ['mount-readonly'] },
    ),
    agent: readWrite,
    node: readWrite,
    quota: readWrite,
    sentinel: withCapabilities(undefined, ['sentinel-read'], ['sentinel-submit', 'sentinel-delete']),
    // `write` is taken, outranks `read`, and allows nothing.
    plugin: {
      ...single({ read: ['read', 'list'], list: ['list'] }, { read: ['list'] }),
      levels: words('deny list read write'),
    },
  }),
);
