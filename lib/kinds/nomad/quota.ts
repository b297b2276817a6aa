import * as z from 'zod';
import { listOf } from '../../clients/http/reply.ts';
import { from } from '../../values/hints.ts';
import { defineKind } from '../kind.ts';
import type { Edit } from '../widening.ts';
import * as wire from '../wire.ts';
import { endpoints, ENTERPRISE } from './endpoints.ts';
import { description, name } from './keys.ts';
import { adaptQuota, limits } from './quota-limits.ts';

const quota = z.strictObject({
  from: from(adaptQuota).describe(
    'A file that `nomad quota apply` takes, in HCL or JSON. Keys beside it win.',
  ),
  description,
  limits,
});

/** A map, which Nomad has as a list of objects that each hold their name under `key`. */
function listBy<Spec>(
  key: string,
  { read, write }: wire.Struct<Spec>,
): ReturnType<typeof wire.field<Record<string, Spec>>> {
  const entry = z
    .looseObject({})
    .transform(({ [key]: one, ...rest }): unknown => [one, rest])
    .pipe(z.tuple([z.string(), read]));
  return wire.field<Record<string, Spec>>(
    listOf(entry).transform((entries) => Object.fromEntries(entries)),
    (all) => Object.entries(all).map(([one, spec]) => ({ [key]: one, ...write(spec) })),
  );
}

const amount = wire.field(z.number().transform((limit) => limit || undefined));

const devices = listBy('Name', {
  read: z.object({ Count: z.number().nullish() }).transform(({ Count }) => Count ?? 0),
  write: (Count) => ({ Count }),
});

const resources = {
  cpu: amount('CPU'),
  cores: amount(),
  memoryMb: amount('MemoryMB'),
  memoryMaxMb: amount('MemoryMaxMB'),
  devices: devices(),
  storage: wire.nested(
    wire.wholeStruct({ variablesMb: amount('VariablesMB'), hostVolumesMb: amount('HostVolumesMB') }),
  ),
};

const regionLimit = wire.wholeStruct({
  ...resources,
  nodePools: listBy('NodePool', wire.wholeStruct(resources))(),
});

/** Before 1.10, Nomad has the limit on variables only as `VariablesLimit`. */
const byRegion = listBy<wire.SpecOf<typeof regionLimit>>('Region', {
  read: z
    .object({ RegionLimit: regionLimit.read.nullish(), VariablesLimit: z.number().nullish() })
    .transform(({ RegionLimit: limit, VariablesLimit: variablesMb }) =>
      variablesMb ? { ...limit, storage: { variablesMb, ...limit?.storage } } : (limit ?? {}),
    ),
  write: (limit) => ({ RegionLimit: regionLimit.write(limit), VariablesLimit: limit.storage?.variablesMb }),
});

const fields = wire.wholeStruct({ description: wire.text(), limits: byRegion() });

/** A limit that is not set is none, and one below 0 allows nothing. */
function raisesQuota({ field, before, after }: Edit, isNew: boolean): string | undefined {
  if (isNew || !field.startsWith('limits.') || before === undefined) return undefined;
  if (after === undefined) return 'its namespaces no longer have this limit';
  // Only a count of devices can be 0.
  if (before === 0 || after === 0) return 'Steward cannot judge whether its namespaces may use more';
  return Number(after) > Math.max(0, Number(before)) ? 'its namespaces may use more' : undefined;
}

export const quotas = defineKind(
  z
    .record(name, quota)
    .default({})
    .describe("Nomad Enterprise only. Resource quotas, each by the name that a namespace's `quota` gives."),
  {
    name: 'quota',
    category: 'data',
    ownerIn: 'ledger',
    namesHaveCase: true,
    mayBeLacking: ENTERPRISE,
    // The list has each quota in full.
    collection: { ...endpoints('/v1/quota', '/v1/quotas', fields), read: undefined },
    links: [],
    isGuard: true,
    widens: raisesQuota,
    // An older Nomad drops a limit that it does not know.
    hidesFields: true,
    since: { hostVolumesMb: '1.10', nodePools: '1.11.2' },
  },
);
