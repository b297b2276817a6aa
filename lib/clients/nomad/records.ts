import * as z from 'zod';
import { StewardError } from '../../core/errors.ts';
import { Sensitive } from '../../core/sensitive.ts';
import type { HttpClient, HttpReader } from '../http/client.ts';
import { FORMAT, type StateRecord } from '../record.ts';
import { readVariable, variableRoute, writeVariable, type VariablePath } from './variables.ts';

export async function readRecord(nomad: HttpReader, at: VariablePath): Promise<StateRecord> {
  const {
    items: { format, ...items },
    index,
  } = await readVariable(nomad, at);
  if (index > 0 && format?.reveal() !== FORMAT) {
    throw new StewardError('unknown-format', `The variable ${at.path} is not in format ${FORMAT}`, {
      remedy: 'Upgrade Steward or, if the variable was edited by hand, purge it.',
    });
  }
  return { items: new Map(Object.entries(items).map(([key, value]) => [key, value.reveal()])), index };
}

/** Throws a `conflict` unless the record is still at `index`. */
export function writeRecord(
  nomad: HttpClient,
  at: VariablePath,
  { items, index }: StateRecord,
): Promise<void> {
  const all = [['format', FORMAT] as const, ...items].map(([key, value]) => [key, new Sensitive(value)]);
  return writeVariable(nomad, at, { items: Object.fromEntries(all), index });
}

/** Throws a `conflict` unless the record is still at `index`. */
export const deleteRecordAt = (nomad: HttpClient, at: VariablePath, index: number): Promise<void> =>
  writeVariable(nomad, at, { items: {}, index });

/** The variables whose paths start with this one. Empty, with no error, for a token that may not list them. */
export const listRecords = (nomad: HttpReader, { namespace, path }: VariablePath): Promise<VariablePath[]> =>
  nomad.list(
    '/v1/vars',
    z.object({ Namespace: z.string(), Path: z.string() }),
    ({ Namespace, Path }) => ({ namespace: Namespace, path: Path }),
    { namespace, prefix: path },
  );

export const deleteRecord = (nomad: HttpClient, at: VariablePath): Promise<void> =>
  nomad.send({ method: 'DELETE', path: variableRoute(at), query: { namespace: at.namespace } });
