import * as z from 'zod';
import type { HttpReader } from '../../clients/http/client.ts';
import { tolerate } from '../../clients/http/request.ts';
import {
  holdsItems,
  itemPlace,
  readVariable,
  sizeFault,
  variableItems,
  variablePath,
  variableRoute,
  writeItems,
  type ItemChanges,
  type VariablePath,
} from '../../clients/nomad/variables.ts';
import { isEmpty } from '../../core/empty.ts';
import { StewardError } from '../../core/errors.ts';
import { retryConflicts } from '../../core/retry.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { HALF_CHARACTER, hasHalfCharacter } from '../../core/utf8.ts';
import { from, hinted } from '../../values/hints.ts';
import { fieldsAsText } from '../../values/json-fields.ts';
import { payload, referenceTo, type Reference } from '../../values/references.ts';
import { refuse, text } from '../../values/text.ts';
import { objectOf, type ClusterObject, type Collection, type Writer } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { adaptVariable } from './files.ts';
import { name as namespaceName } from './keys.ts';
import { namespaces } from './namespace.ts';
import { sharesSecret } from './variable-readers.ts';

/** The ledger keeps the names of the items that Steward wrote, beside those of other variables. */
const MAX_NAME_BYTES = 4096;

export interface Variable extends VariablePath {
  /** `null` is an item to remove. */
  readonly items: Readonly<Record<string, Reference | null>>;
  readonly itemsFrom?: readonly Reference[] | undefined;
  /** Those of its `from` file. */
  readonly maskedItems?: Readonly<Record<string, Sensitive>>;
  readonly isLocked?: boolean;
}

/** As a job's template writes it. */
const nameOf = ({ path, namespace }: VariablePath): string =>
  namespace === 'default' ? path : `${path}@${namespace}`;

const jsonObject = referenceTo('secret', (json) =>
  fieldsAsText(new Sensitive(json))
    ? undefined
    : 'is not a JSON object. Name a secret that holds one, or put its whole value under `items`.',
);

type Written = z.input<typeof jsonObject>;
/** The loader takes one for a list of one, and so must the construct's types. */
const jsonObjects: z.ZodType<Reference[], Written | Written[]> = z.array(jsonObject);

const variable = z
  .strictObject({
    from: from(adaptVariable).describe(
      'A file that `nomad var put` takes, in HCL or JSON. Its items are read as `maskedItems`. Keys beside it win.',
    ),
    path: variablePath
      .optional()
      .describe(
        'By default, its key. Up to 128 letters, digits, `-`, `_`, `~` and `/`. Under `nomad/`, only `nomad/jobs`, `nomad/sentinel` and `nomad/job-templates/NAME`.',
      ),
    namespace: namespaceName
      .default('default')
      .describe(
        'It must exist or be declared. A plan shows a variable outside `default` as `PATH@NAMESPACE`.',
      ),
    itemsFrom: jsonObjects
      .optional()
      .describe('One JSON object or a list of them, each key of which becomes an item. A later one wins.'),
    maskedItems: z
      .record(
        text,
        z.string().transform((value) => new Sensitive(value)),
      )
      .default({})
      .describe(
        'Text by item, which plans mask and a deployment carries. `itemsFrom` and `items` win over these.',
      ),
    items: hinted(z.record(text, payload), { includedAs: 'maskedItems' })
      .default({})
      .describe('Values by item. One of these wins over the same key of `itemsFrom`.'),
  })
  .refine(
    ({ maskedItems, itemsFrom, items }) => itemsFrom?.length || !isEmpty({ ...maskedItems, ...items }),
    'needs `items` or `itemsFrom`.',
  );

/** The items whose size is known before any reference is read. */
const writtenOut = (items: Variable['items']): ItemChanges =>
  Object.fromEntries(
    Object.entries(items).map(([item, value]) => [
      item,
      value instanceof Sensitive ? value : new Sensitive(typeof value === 'string' ? value : ''),
    ]),
  );

const byName = z.record(text, variable).transform((declared, context) => {
  const all = new Map<string, Variable>();
  for (const [key, { path = key, ...rest }] of Object.entries(declared)) {
    const name = nameOf({ ...rest, path });
    const [issue] = variablePath.safeParse(path).error?.issues ?? [];
    const tooLarge = sizeFault(writtenOut({ ...rest.maskedItems, ...rest.items }));
    if (issue) refuse(context, issue.message, key);
    else if (tooLarge) refuse(context, `is too large. ${tooLarge}`, key);
    else if (all.has(name))
      refuse(context, 'has the path and namespace of another variable. Merge the two.', key);
    all.set(name, { ...rest, path });
  }
  return Object.fromEntries(all);
});

/** A later source wins. The file comes first, so that its placeholder never takes the place of a secret. */
function itemsOf({ maskedItems, itemsFrom = [], items }: Variable): Variable['items'] {
  const read = itemsFrom.filter((source) => source instanceof Sensitive);
  const fields = read.flatMap((source) => [...(fieldsAsText(source) ?? [])]);
  return { ...maskedItems, ...Object.fromEntries(fields), ...items };
}

/** By now each reference has been read, so a value is `Sensitive` or the manifest's own text. */
function changesOf(spec: Variable): ItemChanges {
  const changes = Object.entries(itemsOf(spec)).map(([item, value]) => {
    if (value === null || value instanceof Sensitive) return [item, value];
    if (typeof value === 'string') return [item, new Sensitive(value)];
    throw new Error(`The reference in the item ${item} was not read.`);
  });
  return Object.fromEntries(changes);
}

const stored = z
  .object({ Namespace: z.string(), Path: z.string(), Items: variableItems, Lock: z.object({}).nullish() })
  .transform((wire): Variable => ({
    namespace: wire.Namespace,
    path: wire.Path,
    items: wire.Items,
    isLocked: Boolean(wire.Lock),
  }));

const reply = objectOf(stored).transform((object) => ({ ...object, name: nameOf(object.spec) }));

const read = (client: HttpReader, at: VariablePath): Promise<ClusterObject<Variable> | undefined> =>
  client.get(variableRoute(at), reply, { namespace: at.namespace }).catch(tolerate(/variable not found/));

function change({ client, timing }: Writer, spec: Variable): Promise<void> {
  const changes = changesOf(spec);
  return retryConflicts(timing, async () => {
    const current = await readVariable(client, spec);
    if (!holdsItems(current, changes)) await writeItems(client, spec, current, changes);
  });
}

const collection: Collection<Variable> = {
  async list(client, wanted) {
    const names = new Set(wanted);
    if (names.size === 0) return [];
    return client.list('/v1/vars', reply, (one) => (names.has(one.name) ? one : undefined), {
      namespace: '*',
    });
  },
  read: (client, { spec }) => read(client, spec),
  async write(writer, { spec }) {
    await change(writer, spec);
    const written = await read(writer.client, spec);
    if (written) return written;
    throw new StewardError('conflict', 'Someone else deleted it meanwhile', { remedy: 'Run again.' });
  },
  remove: (writer, { spec }) => change(writer, spec),
};

/** To a plan, empty text is the same as no item. */
function visible(value: Reference | null | undefined): unknown {
  if (value instanceof Sensitive) return value.reveal() === '' ? new Sensitive('(empty)') : value;
  return value === '' ? '(empty)' : value;
}

function refuses(before: Variable | undefined, after: Variable): string | undefined {
  if (before?.isLocked) return 'It is locked. Release the lock, or declare another path.';
  const changes = changesOf(after);
  const written = Object.entries(changes).filter(([, value]) => value !== null);
  if (Buffer.byteLength(JSON.stringify(written.map(([item]) => item))) > MAX_NAME_BYTES)
    return 'The names of its items take more than the limit of 4 KiB. Move some to another path.';
  // Nomad would store U+FFFD in its place, and so every sync would write again.
  const [garbled] = written.find(([item, value]) => hasHalfCharacter(`${item} ${value?.reveal()}`)) ?? [];
  if (garbled) return `Its item ${JSON.stringify(garbled)} ${HALF_CHARACTER}`;
  return sizeFault({ ...(before && changesOf(before)), ...changes });
}

export const variables = defineKind(
  byName.default({}).describe('Nomad variables, by path or by a key of your own.'),
  {
    name: 'variable',
    category: 'data',
    ownerIn: 'ledger',
    namesHaveCase: true,
    mayBeLacking: false,
    collection,
    // Nomad itself takes a variable in a namespace that does not exist.
    links: [{ to: namespaces, names: ({ namespace }) => [namespace] }],
    isImported: false,
    comparable(spec, declared = spec) {
      const items = new Map(Object.entries(itemsOf(spec)));
      return {
        // A diff reads no secret, and has the reference as text.
        itemsFrom: spec.itemsFrom?.filter((source) => typeof source === 'string').join(', ') || undefined,
        items: Object.fromEntries(
          Object.keys(itemsOf(declared)).map((item) => [item, visible(items.get(item))]),
        ),
      };
    },
    widens: sharesSecret,
    refuses,
    isUsedBy: (job, { spec: { namespace, path } }) =>
      job.namespace === namespace &&
      (path === 'nomad/jobs' || `${path}/`.startsWith(`nomad/jobs/${job.id}/`)),
    shared: {
      partsOf: (spec) => Object.keys(itemsOf(spec)),
      placeOf: itemPlace,
      fieldOf: (item) => `items.${item}`,
      removing: ({ namespace, path, itemsFrom }, items) => ({
        namespace,
        path,
        // Only a diff has it, and would otherwise show it as leaving with these items.
        itemsFrom,
        items: Object.fromEntries(items.map((item) => [item, null])),
      }),
    },
  },
);
