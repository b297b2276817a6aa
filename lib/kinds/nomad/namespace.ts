import * as z from 'zod';
import { isEmpty } from '../../core/empty.ts';
import { aka, from } from '../../values/hints.ts';
import { nearest } from '../../values/spelling.ts';
import { text } from '../../values/text.ts';
import { defineKind } from '../kind.ts';
import { onlyDeclared } from '../partial.ts';
import { added, type Edit } from '../widening.ts';
import * as wire from '../wire.ts';
import { keepingOtherFields } from './endpoints.ts';
import { adaptNamespace, withDefaultAllowed } from './files.ts';
import { description, name, strings } from './keys.ts';
import { quotas } from './quota.ts';
import { meta } from './rehash.ts';

const names = z.array(text).optional();

/** Which of the node pools, Vault clusters or Consul clusters a namespace's jobs may use. */
const choice = z
  .strictObject({
    default: z
      .string()
      .transform((one) => one || undefined)
      .optional()
      .describe('The one for a job that names none.'),
    allowed: z
      .array(text)
      .min(1, 'is empty. To allow only the default, name that one. To allow all, write `denied: []`.')
      .optional()
      .describe('The only others that jobs may use. Not beside `denied`.'),
    denied: names.describe('Those that jobs may not use.'),
  })
  .refine(({ allowed, denied }) => !(allowed && denied?.length), 'takes `allowed` or `denied`, and not both.')
  // Nomad refuses the two together, so to declare one clears the other.
  .transform((given) => ((given.allowed ?? given.denied) ? { allowed: [], denied: [], ...given } : given))
  .optional();

/** Nomad drops an unknown key. If that key is a misspelt limit, jobs can do more than was meant. */
const isHarmless = (key: string): boolean =>
  !/^(enabled|disabled)/i.test(key) &&
  !nearest(key, [
    'quota',
    'capabilities',
    'nodePoolConfig',
    'vault',
    'consul',
    'default',
    'allowed',
    'denied',
  ]);

const namespace = z.strictObject({
  from: from(adaptNamespace, isHarmless).describe(
    'A file that `nomad namespace apply` takes, in HCL or JSON. Keys beside it win.',
  ),
  description,
  meta: strings.describe('Your own keys and values.'),
  quota: z
    .string()
    .optional()
    .describe('Nomad Enterprise only. The name of a quota, which must exist or be declared.'),
  capabilities: z
    .strictObject({
      enabledTaskDrivers: names.describe('The only task drivers that are allowed.'),
      disabledTaskDrivers: names.describe('The task drivers that are refused.'),
      enabledNetworkModes: names.describe('The only network modes that are allowed. Needs Nomad 1.8.4.'),
      disabledNetworkModes: names.describe('The network modes that are refused. Needs Nomad 1.8.4.'),
    })
    .optional()
    .describe("What the namespace's jobs may use."),
  nodePoolConfig: aka(choice, 'nodePoolConfiguration').describe(
    "Nomad Enterprise only. The node pools of the namespace's jobs.",
  ),
  vaultConfig: aka(choice, 'vault', 'vaultConfiguration').describe(
    "Nomad Enterprise only. The Vault clusters of the namespace's jobs.",
  ),
  consulConfig: aka(choice, 'consul', 'consulConfiguration').describe(
    "Nomad Enterprise only. The Consul clusters of the namespace's jobs.",
  ),
});

/** An empty list of what is allowed would allow none. */
const list = wire.field(wire.anyTexts, (all) => (all.length > 0 ? all : null));
const lists = wire.struct({ default: wire.text(), allowed: list(), denied: list() });
const choiceFields = { ...lists, read: z.preprocess(withDefaultAllowed, lists.read) };

const fields = wire.struct({
  description: wire.text(),
  meta: meta(),
  quota: wire.text(),
  capabilities: wire.nested(
    wire.struct({
      enabledTaskDrivers: wire.texts(),
      disabledTaskDrivers: wire.texts(),
      enabledNetworkModes: wire.texts(),
      disabledNetworkModes: wire.texts(),
    }),
  ),
  nodePoolConfig: wire.nested(choiceFields, 'NodePoolConfiguration'),
  vaultConfig: wire.nested(choiceFields, 'VaultConfiguration'),
  consulConfig: wire.nested(choiceFields, 'ConsulConfiguration'),
});

const AS_INSTALLED = {
  description: 'Default shared namespace',
  meta: {},
  quota: '',
  capabilities: {
    enabledTaskDrivers: [],
    disabledTaskDrivers: [],
    enabledNetworkModes: [],
    disabledNetworkModes: [],
  },
  nodePoolConfig: { allowed: [], denied: [] },
  vaultConfig: { default: 'default', allowed: [], denied: [] },
  consulConfig: { default: 'default', allowed: [], denied: [] },
};

/** A namespace that names no cluster uses the one called `default`. */
const withDefault = (config: object | undefined): object => ({ default: 'default', ...config });

const DEFAULTS = new Map([
  ['nodePoolConfig.default', 'pool'],
  ['vaultConfig.default', 'Vault cluster'],
  ['consulConfig.default', 'Consul cluster'],
]);

/** What a namespace's jobs may use and could not. A list of what is allowed allows all while it is empty. */
function loosensLimits(edit: Edit, isNew: boolean): string | undefined {
  const { field, before, after } = edit;
  const gain = (things: readonly unknown[]): string | undefined =>
    things.length > 0 ? `its jobs may use ${things.join(', ')}` : undefined;
  if (isNew) return undefined;
  if (/\.(disabled\w+|denied)$/.test(field)) return gain(added({ before: after, after: before }));
  const what = DEFAULTS.get(field);
  if (what) return gain([`the ${what} ${isEmpty(after) ? 'default' : String(after)}`]);
  if (isEmpty(before)) return undefined;
  if (field === 'quota') return 'Steward cannot judge how much more its jobs may use';
  if (/\.(enabled\w+|allowed)$/.test(field))
    return gain(isEmpty(after) ? ['any that is not ruled out'] : added(edit));
  return undefined;
}

export const namespaces = defineKind(
  z
    .record(name, namespace)
    .default({})
    .describe(
      "Namespaces, each by a name of up to 128 letters, digits and `-`. Apart from `description` and `meta`, a setting that is not declared stays as it is. To clear one, declare it as `[]` or `''`.",
    ),
  {
    name: 'namespace',
    // It holds jobs and data.
    category: 'permanent',
    ownerIn: 'ledger',
    namesHaveCase: true,
    mayBeLacking: false,
    collection: keepingOtherFields('/v1/namespace', '/v1/namespaces', fields),
    widens: loosensLimits,
    links: [{ to: quotas, names: ({ quota }) => (quota ? [quota] : []) }],
    isBuiltIn: (one) => one === 'default',
    initial: (one) => (one === 'default' ? AS_INSTALLED : undefined),
    deleteCommand: (one) => (one === 'default' ? undefined : `nomad namespace delete ${one}`),
    isUsedBy: (job, { name: one }) => job.namespace === one,
    comparable(spec, declared) {
      const clusters = {
        vaultConfig: withDefault(spec.vaultConfig),
        consulConfig: withDefault(spec.consulConfig),
      };
      return onlyDeclared(fields.table, { ...spec, ...clusters }, declared);
    },
    // An older Nomad drops a setting that it does not know.
    hidesFields: true,
    since: { 'capabilities.enabledNetworkModes': '1.8.4', 'capabilities.disabledNetworkModes': '1.8.4' },
  },
);
