// Two kinds that Steward does not ship. Each needs a statement that none of the shipped kinds of its product makes.
import * as z from 'zod';
import { tolerate } from '../../lib/clients/http/request.ts';
import { defineKind } from '../../lib/kinds/kind.ts';
import { endpoints } from '../../lib/kinds/nomad/endpoints.ts';
import * as wire from '../../lib/kinds/wire.ts';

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

const sentinelFields = wire.wholeStruct({
  scope: wire.text(),
  enforcementLevel: wire.text(),
  policy: wire.text(),
});
const sentinelPolicy = z.strictObject({
  scope: z.string(),
  enforcementLevel: z.string(),
  policy: z.string(),
});

/** The community edition of Nomad has none. */
export const sentinelPolicies = defineKind(z.record(z.string(), sentinelPolicy).default({}), {
  name: 'Sentinel policy',
  category: 'data',
  ownerIn: 'ledger',
  namesHaveCase: true,
  mayBeLacking: { answer: 501, remedy: 'It needs Nomad Enterprise.' },
  collection: endpoints('/v1/sentinel/policy', '/v1/sentinel/policies', sentinelFields),
  links: [],
});
