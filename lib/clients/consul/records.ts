import * as z from 'zod';
import { StewardError } from '../../core/errors.ts';
import { parseJson } from '../../core/parse-json.ts';
import type { HttpClient, HttpReader } from '../http/client.ts';
import { answered, tolerate } from '../http/request.ts';
import { FORMAT, type StateRecord } from '../record.ts';
import { needing } from './rights.ts';

/** The folder of all Steward's records. */
export const OWN_KEYS = 'nomad-steward/';
const ifDenied = needing(`key_prefix "${OWN_KEYS}" { policy = "write" }`);

const reply = z.tuple([z.object({ Value: z.string().nullable(), ModifyIndex: z.number() })]);
const content = z.object({ format: z.literal(FORMAT), items: z.record(z.string(), z.string()) });

/** Consul's 404 for a missing key has no text. A proxy's, which says nothing about the key, usually has. */
export function ifMissing(error: unknown): [] {
  if (answered(error, 404) && error.says(/^$/)) return [];
  throw error;
}

/** It needs no right: Consul lists only the keys that the caller may read. */
export async function hasRecords(consul: HttpReader, folder: string): Promise<boolean> {
  const listing = consul.get(`/v1/kv/${folder}`, z.array(z.string()), { keys: true });
  return Boolean((await listing.catch(tolerate(403, 404)))?.length);
}

export async function readRecord(consul: HttpReader, { path }: { path: string }): Promise<StateRecord> {
  const [stored] = await consul.get(`/v1/kv/${path}`, reply).catch(ifMissing).catch(ifDenied);
  if (!stored) return { items: new Map(), index: 0 };
  const record = parseJson(content, Buffer.from(stored.Value ?? '', 'base64').toString());
  if (record) return { items: new Map(Object.entries(record.items)), index: stored.ModifyIndex };
  throw new StewardError('unknown-format', `The key ${path} is not in format ${FORMAT}`, {
    remedy: 'Upgrade Steward or, if the key was edited by hand, delete it.',
  });
}

async function checkAndSet(consul: HttpClient, path: string, cas: number, body?: object): Promise<void> {
  const method = body ? 'PUT' : 'DELETE';
  const request = { method, path: `/v1/kv/${path}`, query: { cas }, body, repeatable: true } as const;
  if (await consul.send({ ...request, reply: z.boolean() }).catch(ifDenied)) return;
  throw new StewardError('conflict', `${consul.cluster}: the key ${path} keeps changing`, {
    remedy: 'Run again once its other writer is done.',
  });
}

/** Throws a `conflict` unless the record is still at `index`. */
export const writeRecord = (
  consul: HttpClient,
  { path }: { path: string },
  { items, index }: StateRecord,
): Promise<void> => checkAndSet(consul, path, index, { format: FORMAT, items: Object.fromEntries(items) });

/** Throws a `conflict` unless the record is still at `index`. */
export const deleteRecordAt = (
  consul: HttpClient,
  { path }: { path: string },
  index: number,
): Promise<void> => checkAndSet(consul, path, index);
