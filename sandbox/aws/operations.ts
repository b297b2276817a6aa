import type * as z from 'zod';
import { AwsFault, validate } from './fault.ts';

type Operation = (input: unknown) => object;

export const operation =
  <Input>(schema: z.ZodType<Input>, run: (input: Input) => object): Operation =>
  (input) =>
    run(validate(schema, input));

/** Serves each of these operations by its name in the API. */
export const byName =
  (operations: Record<string, Operation>) =>
  (name: string, input: unknown): object => {
    const serve = Object.hasOwn(operations, name) && operations[name];
    if (!serve) throw new AwsFault('UnknownOperationException', `The sandbox does not serve ${name}.`);
    return serve(input);
  };

/** A page's token is the index of its first item. */
export function pageOf<T>(all: readonly T[], size: number, token = '0'): [items: T[], nextToken?: string] {
  const end = Number(token) + size;
  return [all.slice(Number(token), end), end < all.length ? String(end) : undefined];
}
