import * as z from 'zod';
import { aka } from '../../values/hints.ts';
import { text } from '../../values/text.ts';
import { defineKind } from '../kind.ts';
import { onlyDeclared } from '../partial.ts';
import { loosensLimits } from '../widening.ts';
import * as wire from '../wire.ts';
import { keepingOtherFields } from './endpoints.ts';
import { description, name, strings } from './keys.ts';
import { meta } from './rehash.ts';

const names = z.array(text).optional();

const nodePoolConfig = z
  .strictObject({
    default: text.optional().describe('The pool of a job that names none.'),
    allowed: z
      .array(text)
      .min(1, 'is empty. To allow only the default pool, name that one.')
      .optional()
      .describe('The only other pools that jobs may use. Not beside `denied`.'),
    denied: names.describe('The pools that jobs may not use.'),
  })
  .refine(({ allowed, denied }) => !(allowed && denied), 'takes `allowed` or `denied`, and not both.')
  // Nomad refuses the two together, so to declare one clears the other.
  .transform((pools) => ((pools.allowed ?? pools.denied) ? { allowed: [], denied: [], ...pools } : pools));

const namespace = z.strictObject({
  description,
  meta: strings.describe('Your own keys and values.'),
  quota: z.string().optional().describe('Nomad Enterprise only. The name of a quota that exists.'),
  capabilities: z
    .strictObject({
      enabledTaskDrivers: names.describe('The only task drivers that are allowed.'),
      disabledTaskDrivers: names.describe('The task drivers that are refused.'),
      enabledNetworkModes: names.describe('The only network modes that are allowed. Needs Nomad 1.8.4.'),
      disabledNetworkModes: names.describe('The network modes that are refused. Needs Nomad 1.8.4.'),
    })
    .optional()
    .describe("What the namespace's jobs may use."),
  nodePoolConfig: aka(nodePoolConfig.optional(), 'nodePoolConfiguration').describe(
    "Nomad Enterprise only. The node pools of the namespace's jobs.",
  ),
});

/** An empty list of allowed pools would allow none. */
const pools = wire.field(wire.anyTexts, (all) => (all.length > 0 ? all : null));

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
  nodePoolConfig: wire.nested(
    wire.struct({ default: wire.text(), allowed: pools(), denied: pools() }),
    'NodePoolConfiguration',
  ),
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
};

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
    links: [],
    isBuiltIn: (one) => one === 'default',
    initial: (one) => (one === 'default' ? AS_INSTALLED : undefined),
    deleteCommand: (one) => (one === 'default' ? undefined : `nomad namespace delete ${one}`),
    isUsedBy: (job, { name: one }) => job.namespace === one,
    comparable: (spec, declared) => onlyDeclared(fields.table, spec, declared),
    // An older Nomad drops a setting that it does not know.
    hidesFields: true,
    since: { 'capabilities.enabledNetworkModes': '1.8.4', 'capabilities.disabledNetworkModes': '1.8.4' },
  },
);
