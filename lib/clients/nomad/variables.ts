import * as z from 'zod';
import { StewardError } from '../../core/errors.ts';
import { Sensitive } from '../../core/sensitive.ts';
import type { HttpClient } from '../http/client.ts';
import { answered, path, tolerate } from '../http/request.ts';

export interface VariablePath {
  readonly namespace: string;
  readonly path: string;
}

export interface Variable {
  /** A variable's items are as secret as anything in the cluster. */
  readonly items: Readonly<Record<string, Sensitive>>;
  /** 0 for a variable that does not exist. */
  readonly index: number;
}

const variable = z
  .object({
    Items: z
      .record(
        z.string(),
        z.string().transform((value) => new Sensitive(value)),
      )
      .nullish(),
    ModifyIndex: z.number(),
  })
  .transform(({ Items, ModifyIndex }): Variable => ({ items: Items ?? {}, index: ModifyIndex }));

const route = (at: VariablePath): string =>
  `/v1/var${at.path
    .split('/')
    .map((segment) => path`/${segment}`)
    .join('')}`;

export async function readVariable(nomad: HttpClient, at: VariablePath): Promise<Variable> {
  const found = await nomad
    .get(route(at), variable, { namespace: at.namespace })
    .catch(tolerate(/variable not found/));
  return found ?? { items: {}, index: 0 };
}

/** Replaces the variable's items if it is still at `index`, and otherwise throws a transient `conflict`. */
export async function writeVariable(
  nomad: HttpClient,
  at: VariablePath,
  { items, index }: Variable,
): Promise<void> {
  const query = { namespace: at.namespace, cas: index };
  try {
    await nomad.send({ method: 'PUT', path: route(at), query, body: { Items: items }, repeatable: true });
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
