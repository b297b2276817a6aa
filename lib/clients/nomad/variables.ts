import * as z from 'zod';
import { StewardError } from '../../core/errors.ts';
import { Sensitive } from '../../core/sensitive.ts';
import type { HttpClient, HttpReader } from '../http/client.ts';
import { answered, path, tolerate } from '../http/request.ts';

/** Of its items' names and values together. */
const MAX_BYTES = 64 * 1024;

const NOT_A_PATH = 'is not a path that Nomad takes.';
/** What Nomad lets anyone write in its own folder. */
const UNDER_NOMAD = /^nomad\/(jobs(\/|$)|sentinel(\/|$)|job-templates\/[^/]+$)/;

/** A path that a manifest may name. */
export const variablePath = z
  .string()
  .regex(
    /^(?=.{1,128}$)[\w~-]+(\/[\w~-]+)*$/,
    `${NOT_A_PATH} Use up to 128 letters, digits, - _ and ~ between slashes.`,
  )
  .refine(
    (written) => written.split('/')[0] !== 'nomad' || UNDER_NOMAD.test(written),
    `${NOT_A_PATH} Under nomad/, start with nomad/jobs or nomad/sentinel, or use nomad/job-templates/NAME.`,
  )
  .refine(
    (written) => !written.startsWith('nomad-steward/'),
    "is among Steward's own records. Choose another path.",
  );

export interface VariablePath {
  readonly namespace: string;
  readonly path: string;
}

export interface Variable {
  /** A variable's items are as secret as anything in the cluster. */
  readonly items: Readonly<Record<string, Sensitive>>;
  /** 0 for a variable that does not exist. */
  readonly index: number;
  readonly changedAt?: number;
}

/** New values by item. `null` removes one, and those that are not named stay. */
export type ItemChanges = Readonly<Record<string, Sensitive | null>>;

/** Only one declaration may write to each. */
export const itemPlace = (
  cluster: string,
  at: VariablePath,
  item: string,
): { name: string; part: string } => ({
  name: `${at.path} in ${cluster}/${at.namespace}`,
  part: `item ${item}`,
});

/** Read as pairs, since `z.record` drops an item named `__proto__`, and the next write would then delete it. */
export const variableItems = z
  .preprocess((items) => Object.entries(items ?? {}), z.array(z.tuple([z.string(), z.string()])))
  .transform((pairs) => Object.fromEntries(pairs.map(([item, value]) => [item, new Sensitive(value)])))
  .default({});

const variable = z
  .object({ Items: variableItems, ModifyIndex: z.number(), ModifyTime: z.number() })
  .transform((wire): Variable => ({
    items: wire.Items,
    index: wire.ModifyIndex,
    changedAt: wire.ModifyTime / 1e6,
  }));

/** A path holds no dots, and may end in a slash. */
export const variableRoute = (at: VariablePath): string =>
  `/v1/var/${at.path
    .split('/')
    .map((segment) => segment && path`${segment}`)
    .join('/')}`;

export async function readVariable(nomad: HttpReader, at: VariablePath): Promise<Variable> {
  const found = await nomad
    .get(variableRoute(at), variable, { namespace: at.namespace })
    .catch(tolerate(/variable not found/));
  return found ?? { items: {}, index: 0 };
}

/** Replaces the items if the variable is still at `index`, or else throws a `conflict`. With no items, it is deleted. */
export async function writeVariable(
  nomad: HttpClient,
  at: VariablePath,
  { items, index }: Variable,
): Promise<void> {
  const query = { namespace: at.namespace, cas: index };
  const request =
    Object.keys(items).length > 0
      ? ({ method: 'PUT', body: { Items: items } } as const)
      : ({ method: 'DELETE' } as const);
  try {
    await nomad.send({ ...request, path: variableRoute(at), query, repeatable: true });
  } catch (error) {
    if (!answered(error, 409)) throw error;
    throw new StewardError(
      'conflict',
      `${nomad.cluster}: the variable ${at.path} is locked, or keeps changing`,
      {
        remedy: 'Run again once its other writer is done.',
        retry: 'now',
      },
    );
  }
}

export const holdsItems = ({ items }: Variable, changes: ItemChanges): boolean =>
  Object.entries(changes).every(
    ([item, value]) => (Object.hasOwn(items, item) ? items[item]?.reveal() : undefined) === value?.reveal(),
  );

/** Why Nomad would not take these items, if it would not. */
export function sizeFault(items: ItemChanges): string | undefined {
  const sizes = Object.entries(items).map(([item, value]) =>
    value ? Buffer.byteLength(item + value.reveal()) : 0,
  );
  const bytes = sizes.reduce((sum, size) => sum + size, 0);
  if (bytes <= MAX_BYTES) return undefined;
  return `Its items would take ${bytes} bytes, and a variable holds 64 KiB. Move some to another path.`;
}

/** Changes some items of a variable as it was read, and keeps the others. */
export async function writeItems(
  nomad: HttpClient,
  at: VariablePath,
  { items, index }: Variable,
  changes: ItemChanges,
): Promise<void> {
  const merged = Object.entries({ ...items, ...changes }).flatMap(([item, value]) =>
    value ? [[item, value] as const] : [],
  );
  const next = { items: Object.fromEntries(merged), index };
  const fault = sizeFault(next.items);
  if (fault) throw new StewardError('rejected', `The variable ${at.path} is left as it is. ${fault}`);
  await writeVariable(nomad, at, next);
}
