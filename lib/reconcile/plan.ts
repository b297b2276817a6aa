import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { isEmpty, isPlainObject } from '../core/empty.ts';
import { inCluster, type Failure } from '../core/failure.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';

export const changeSchema = z.object({
  cluster: z.string(),
  /** As people say it: `policy`, `auth method`, `host volume`. */
  kind: z.string(),
  name: z.string(),
  action: z.enum(['create', 'update', 'delete']),
  /** A secret here is a `Sensitive`, and so shows as a mask. */
  fields: z.array(
    z.object({
      field: z.string(),
      before: z.unknown().optional(),
      after: z.unknown().optional(),
      /** Present where the change gives more access, or the same for longer. */
      widens: z.literal(true).optional(),
    }),
  ),
  /** Why it cannot be made, with a remedy. */
  blocked: z.string().optional(),
});

/** One difference between the manifest and a cluster. */
export type Change = z.output<typeof changeSchema>;
export type FieldChange = Change['fields'][number];

/** A change and the means to make it. */
export interface Step {
  readonly change: Change;
  /** Steps that must have succeeded first. */
  readonly needs: readonly Step[];
  write(): Promise<void>;
}

export interface Plan<S extends Step = Step> {
  readonly steps: readonly S[];
  readonly warnings: readonly string[];
  /** What could not be planned. */
  readonly failures: readonly Failure[];
}

/** What a run is asked to cover. */
export interface Scope {
  readonly cluster?: string | undefined;
  /** Prune even the clusters that do not set `prune`. */
  readonly prune?: boolean | undefined;
}

export function mergePlans<S extends Step>(plans: readonly Partial<Plan<S>>[]): Plan<S> {
  return {
    steps: plans.flatMap(({ steps = [] }) => steps),
    warnings: plans.flatMap(({ warnings = [] }) => warnings),
    failures: plans.flatMap(({ failures = [] }) => failures),
  };
}

/** One plan for several clusters. A cluster that cannot be read is a failure in it (S2). */
export async function planEach<C extends Cluster, S extends Step>(
  run: Run,
  clusters: readonly C[],
  plan: (cluster: C) => Promise<Plan<S>>,
): Promise<Plan<S>> {
  const { results, failures } = await attemptEach(run, clusters, inCluster, plan);
  return mergePlans([...results, { failures }]);
}

/** The fields in which two objects differ, with nested ones as `config.jwksUrl`. Lists are compared whole, in order. */
export function differences(before: unknown, after: unknown, field = ''): FieldChange[] {
  if ([before, after].every((side) => isPlainObject(side) || isEmpty(side))) {
    const [was, is] = [before, after].map((side) => new Map(isPlainObject(side) ? Object.entries(side) : []));
    const keys = new Set([...(is?.keys() ?? []), ...(was?.keys() ?? [])]);
    return [...keys].flatMap((key) =>
      differences(was?.get(key), is?.get(key), field ? `${field}.${key}` : key),
    );
  }
  // A switch that nobody has set is off.
  return isDeepStrictEqual(before ?? false, after ?? false) ? [] : [{ field, before, after }];
}
