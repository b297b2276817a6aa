// A kind that Steward does not ship. It needs a statement that none of the shipped kinds of its product makes.
import * as z from 'zod';
import { tolerate } from '../../lib/clients/http/request.ts';
import { defineKind } from '../../lib/kinds/kind.ts';

const pair = z
  .object({ Key: z.string(), Value: z.string().nullable(), CreateIndex: z.number(), ModifyIndex: z.number() })
  .transform(({ Key, Value, CreateIndex, ModifyIndex }) => ({
    id: Key,
    name: Key,
    created: CreateIndex,
    revision: ModifyIndex,
    spec: { value: Buffer.from(Value ?? '', 'base64').toString() },
  }));

const readKey = async (client, name: string) =>
  (await client.get(`/v1/kv/${name}`, z.array(pair)).catch(tolerate(404))) ?? [];

/** Consul's keys have a case, and no description to hold their owner. */
export const keys = defineKind(z.record(z.string(), z.strictObject({ value: z.string() })).default({}), {
  name: 'key',
  category: 'data',
  ownerIn: 'ledger',
  namesHaveCase: true,
  mayBeLacking: false,
  collection: {
    list: async (client, wanted) =>
      (await Promise.all([...new Set(wanted)].map((name) => readKey(client, name)))).flat(),
    async write({ client }, { name, spec }) {
      const KV = { Verb: 'set', Key: name, Value: Buffer.from(spec.value ?? '').toString('base64') };
      await client.send({ method: 'PUT', path: '/v1/txn', body: [{ KV }], repeatable: true });
      return (await readKey(client, name))[0];
    },
    remove: ({ client }, { id }) => client.send({ method: 'DELETE', path: `/v1/kv/${id}` }),
  },
  links: [],
  isImported: false,
});
