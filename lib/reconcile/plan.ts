import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { fieldChange } from '../../events/outgoing.ts';
import { isEmpty, isPlainObject } from '../core/empty.ts';
import type { Failure, Subject } from '../core/failure.ts';
import { attemptEach } from '../run/each.ts';
import type { Reader, Run } from '../run/run.ts';
import type { Check } from './check.ts';

export const changeSchema = z.object({
  cluster: z.string(),
  /** As people say it: `policy`, `auth method`, `host volume`. */
  kind: z.string(),
  name: z.string(),
  action: z.enum(['create', 'update', 'delete']),
  /** A secret here is a `Sensitive`, and so shows as a mask. */
  fields: z.array(fieldChange),
  /** Why it cannot be made, with a remedy. */
  blocked: z.string().optional(),
  /** Why a later run will make it, which is no failure. */
  waiting: z.string().optional(),
  /** Why it stays although it is no longer declared, with the command or key that ends it. */
  left: z.string().optional(),
  /** Present where what is left lets someone in. */
  grantsAccess: z.literal(true).optional(),
});

/** One difference between the manifest and a cluster. */
export type Change = z.output<typeof changeSchema>;
export type FieldChange = Change['fields'][number];

/** Whether a change shows that something is wrong. One that waits does not, nor does data that is left. */
export const isFault = ({ waiting, left, grantsAccess }: Change): boolean =>
  left ? grantsAccess === true : !waiting;

/** A change and the means to make it. A planner has no `Run`, so only `write` can change anything. */
export interface Step {
  readonly change: Change;
  /** Steps that must have succeeded first. */
  readonly needs: readonly Step[];
  /** Steps that must have ended first, however they did. */
  readonly after?: readonly Step[];
  /** What a failure to make it is called, if not by its change. */
  readonly subject?: Subject;
  /** Checks at the last moment that the change is still safe, and may leave it to a later run. */
  write(run: Run): Promise<void | { waiting: string }>;
}

export interface Plan<S extends Step = Step, C = Check> {
  readonly steps: readonly S[];
  /** The health of what is declared. A thing can be unwell although no step would help, as when its node is down. */
  readonly checks: readonly C[];
  readonly warnings: readonly string[];
  /** What could not be planned. */
  readonly failures: readonly Failure[];
}

/** What a run is asked to cover. */
export interface Scope {
  readonly cluster?: string | undefined;
  /** Prune even the clusters that do not set `prune`. */
  readonly prune?: boolean | undefined;
  /** Take over what has no owner, even if it differs from its declaration. */
  readonly adopt?: boolean | undefined;
  /** No person has seen the plan. */
  readonly isUnattended?: boolean | undefined;
}

export const mergePlans = <S extends Step, C = Check>(plans: readonly Partial<Plan<S, C>>[]): Plan<S, C> => ({
  steps: plans.flatMap(({ steps = [] }) => steps),
  checks: plans.flatMap(({ checks = [] }) => checks),
  warnings: plans.flatMap(({ warnings = [] }) => warnings),
  failures: plans.flatMap(({ failures = [] }) => failures),
});

/** One plan for several clusters, or other things. Whichever cannot be read is a failure in it, and stops no other (S2). */
export async function planEach<Item, S extends Step, C = Check>(
  reader: Reader,
  items: readonly Item[],
  subjectOf: (item: Item) => Subject,
  plan: (item: Item) => Promise<Partial<Plan<S, C>>>,
): Promise<Plan<S, C>> {
  const { results, failures } = await attemptEach(reader, items, subjectOf, plan);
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
