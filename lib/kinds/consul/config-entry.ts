import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { primaryElsewhere } from '../../clients/consul/datacenters.ts';
import { needing } from '../../clients/consul/rights.ts';
import type { HttpReader } from '../../clients/http/client.ts';
import { listOf } from '../../clients/http/reply.ts';
import { path, tolerate } from '../../clients/http/request.ts';
import { revealAsJson, Sensitive } from '../../core/sensitive.ts';
import { anySetting, from, hinted } from '../../values/hints.ts';
import { plainPayload, referenceTo, type Reference } from '../../values/references.ts';
import { refuse, text } from '../../values/text.ts';
import { changedMeanwhile, type ClusterObject, type Collection, type Writer } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { comparableEntry, entryOf, essenceOf, tinyDurationsIn, type Entry } from './entry-form.ts';
import { orderEntries, partsOf, withBothSubsets } from './entry-order.ts';
import { intentions, isIntentions } from './entry-sources.ts';
import { opensMesh } from './entry-widening.ts';
import { isPrintable, NOT_PRINTABLE, UNUSED_NAME } from './keys.ts';

/** Those that `import` looks for. Consul has no call that lists them. */
const TYPES =
  `proxy-defaults mesh service-defaults service-resolver service-splitter service-router service-intentions
  ingress-gateway terminating-gateway api-gateway http-route tcp-route inline-certificate file-system-certificate
  exported-services sameness-group jwt-provider control-plane-request-limit`.split(/\s+/);

/** The kinds of which there is one, with its name. */
const ONLY_NAMES = new Map(Object.entries({ 'proxy-defaults': 'global', mesh: 'mesh' }));

export const NO_SUCH_TYPE = /invalid config entry kind/;

/** A `file-system-certificate` gives the path of its key, and an `inline-certificate` the key itself. */
const isPath = (privateKey: string): boolean => !/\n|PRIVATE KEY/.test(privateKey);

const privateKey = hinted(
  referenceTo('secret', undefined, { isPayload: true }).transform((key): Reference =>
    key instanceof Sensitive && isPath(key.reveal()) ? key.reveal() : key,
  ),
  { isPlain: isPath },
);

const entry = z
  .object({
    from: from().describe('A file that `consul config write` takes, in HCL or JSON. Keys beside it win.'),
    kind: text.optional().describe('If given, the KIND of its key.'),
    name: text.optional().describe('If given, the NAME of its key.'),
    certificate: plainPayload.optional().describe("A certificate entry's certificate, or its path."),
    privateKey: privateKey.optional().describe("A certificate entry's private key, or its path."),
  })
  .catchall(anySetting);

function checkName(key: string, given: z.output<typeof entry>, context: z.RefinementCtx): void {
  const { type, subject } = partsOf(key);
  const onlyName = ONLY_NAMES.get(type);
  if (!/^[a-z][a-z0-9-]*$/.test(type) || /^\.{0,2}$/.test(subject))
    refuse(context, 'must be named KIND/NAME, as in service-defaults/web.', key);
  else if (!isPrintable(subject)) refuse(context, `has a name that ${NOT_PRINTABLE}`, key);
  else if (onlyName && subject !== onlyName) refuse(context, `must be named ${type}/${onlyName}.`, key);
  else if ((given.kind ?? type) !== type)
    refuse(context, `is not ${type}, as its key says. Correct one of the two.`, key, 'kind');
  else if (!onlyName && (given.name ?? subject) !== subject)
    refuse(context, `is not ${subject}, as its key says. Correct one of the two.`, key, 'name');
}

const byName = z.record(text, entry).transform((declared, context) => {
  const all = Object.entries(declared).map(([key, given]): [string, Entry] => {
    checkName(key, given, context);
    const { from: _from, kind: _kind, name: _name, certificate, privateKey: secret, ...settings } = given;
    const spec = entryOf(settings);
    for (const setting of tinyDurationsIn(spec))
      refuse(context, `has a \`${setting}\` of under 1ms. Give it a unit, as in 15s.`, key);
    const faults = isIntentions(key) ? intentions.safeParse(essenceOf(spec)).error?.issues : [];
    for (const fault of faults ?? []) refuse(context, fault.message, key, ...fault.path);
    return [key, { ...spec, ...(certificate && { certificate }), ...(secret && { privateKey: secret }) }];
  });
  return Object.fromEntries(all);
});

const reply = z
  .looseObject({
    Kind: z.string(),
    Name: z.string().optional(),
    PrivateKey: z.string().optional(),
    CreateIndex: z.number(),
    ModifyIndex: z.number(),
  })
  .transform(({ Kind, Name = Kind, PrivateKey: key, ...settings }): ClusterObject<Entry> => ({
    id: `${Kind}/${Name}`,
    name: `${Kind}/${Name}`,
    created: settings.CreateIndex,
    revision: settings.ModifyIndex,
    spec: entryOf({ ...settings, privateKey: key && !isPath(key) ? new Sensitive(key) : key }),
  }));

function routeOf(name: string): string {
  const { type, subject } = partsOf(name);
  return path`/v1/config/${type}/${subject}`;
}

function ifDenied(name: string): ReturnType<typeof needing> {
  const { type, subject } = partsOf(name);
  const service = subject === '*' ? 'service_prefix ""' : `service "${subject}"`;
  if (subject === UNUSED_NAME)
    return needing('service_prefix "" { policy = "read" }` and `operator = "read"');
  if (isIntentions(name)) return needing(`${service} { policy = "read" intentions = "write" }`);
  if (type.startsWith('service-')) return needing(`${service} { policy = "write" }`);
  return needing('operator = "write"` and `service_prefix "" { policy = "read" }');
}

export const findEntry = (client: HttpReader, name: string): Promise<ClusterObject<Entry> | undefined> =>
  client
    .get(routeOf(name), reply)
    .catch(tolerate(/Config entry not found/))
    .catch(ifDenied(name));

async function listType(client: HttpReader, type: string): Promise<ClusterObject<Entry>[]> {
  // A list leaves out what the credential may not read, so the right is proven first.
  await findEntry(client, `${type}/${ONLY_NAMES.get(type) ?? UNUSED_NAME}`);
  return client.get(path`/v1/config/${type}`, listOf(reply));
}

function holds(stored: Entry, wanted: Entry): boolean {
  const revealed = (one: Entry): unknown =>
    JSON.parse(revealAsJson(comparableEntry(one, wanted, stored)).json);
  return isDeepStrictEqual(revealed(stored), revealed(wanted));
}

/** Whether the entry was still at that index. The call's own query says which namespace and partition it is in. */
function put({ client }: Writer, name: string, spec: Entry, cas: number): Promise<boolean> {
  const { type, subject } = partsOf(name);
  // The one `mesh` has no field for a name.
  const identity = { Kind: type, Name: type === 'mesh' ? undefined : subject };
  const body = { ...spec, ...identity, namespace: undefined, partition: undefined };
  return client
    .send({ method: 'PUT', path: '/v1/config', query: { cas }, body, repeatable: true, reply: z.boolean() })
    .catch(ifDenied(name));
}

const collection: Collection<Entry> = {
  find: findEntry,
  async list(client) {
    const lists = TYPES.map((type) => listType(client, type).catch(tolerate(NO_SUCH_TYPE)));
    return (await Promise.all(lists)).flatMap((entries) => entries ?? []);
  },
  async write(writer, { name, spec, current, claim }) {
    const wasTaken = await put(writer, name, spec, current?.revision ?? 0);
    const now = await findEntry(writer.client, name);
    // A write that is repeated after a lost reply loses its check.
    if (now && (wasTaken || holds(now.spec, spec))) return now;
    // This run may have written the interim, or someone else may have saved the entry unchanged.
    if (
      now &&
      current &&
      now.revision !== current.revision &&
      holds(now.spec, withBothSubsets(current.spec, spec))
    )
      return collection.write(writer, { name, spec, current: now, claim });
    throw changedMeanwhile();
  },
  async remove({ client }, { name, revision }) {
    // An early Consul ignores `cas`, and answers with `{}`.
    const answer = await client
      .send({ method: 'DELETE', path: routeOf(name), query: { cas: revision }, reply: z.unknown() })
      .catch(ifDenied(name));
    if (answer === false && (await findEntry(client, name))) throw changedMeanwhile();
  },
};

const declarations = byName
  .default({})
  .describe('Config entries, each by KIND/NAME, with any of the settings that Consul has for that kind.');

export const configEntries = defineKind(declarations, {
  name: 'config entry',
  category: 'data',
  isAccess: isIntentions,
  ownerIn: 'ledger',
  namesHaveCase: false,
  mayBeLacking: { answer: NO_SUCH_TYPE, remedy: 'Correct its KIND, or upgrade Consul.' },
  primaryElsewhere,
  collection,
  links: [],
  order: orderEntries,
  comparable: comparableEntry,
  widens: opensMesh,
  // No JWT passes by a provider that is gone.
  isGuard: (name) => partsOf(name).type !== 'jwt-provider',
  imported: (spec) => essenceOf(spec),
  importsEmptyValues: true,
});
