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
    default: text.optional(),
    allowed: z.array(text).min(1, 'is empty. To allow only the default pool, name that one.').optional(),
    denied: names,
  })
  .refine(({ allowed, denied }) => !(allowed && denied), 'takes `allowed` or `denied`, and not both.')
  // Nomad refuses the two together, so to declare one clears the other.
  .transform((pools) => ((pools.allowed ?? pools.denied) ? { allowed: [], denied: [], ...pools } : pools));

const namespace = z.strictObject({
  description,
  meta: strings,
  quota: z.string().optional(),
  capabilities: z
    .strictObject({
      enabledTaskDrivers: names,
      disabledTaskDrivers: names,
      enabledNetworkModes: names,
      disabledNetworkModes: names,
    })
    .optional(),
  nodePoolConfig: aka(nodePoolConfig.optional(), 'nodePoolConfiguration'),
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

export const namespaces = defineKind(z.record(name, namespace).default({}), {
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
});
