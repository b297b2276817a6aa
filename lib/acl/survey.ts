import { inCluster, type Failure } from '../core/failure.ts';
import type { AclObject, Spec } from '../kinds/acl-store.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import {
  catalogueOf,
  ownerName,
  textAt,
  textsAt,
  type Catalogue,
  type Kind,
  type KindName,
} from './kinds.ts';
import { Ledger, type Sent } from './ledger.ts';

export interface Found extends AclObject {
  readonly kind: Kind;
  readonly key: string;
  readonly sent?: Sent | undefined;
}

/** What a cluster holds. Taking it writes nothing. */
export interface Survey extends Catalogue {
  readonly run: Run;
  readonly cluster: Cluster;
  readonly owner: string;
  /** Only Nomad has one. */
  readonly ledger: Ledger | undefined;
  /** By key. Until it is read, an object is only as complete as the list had it. */
  readonly found: Map<string, Found>;
}

/** Fails unless every list was given, which also proves that the credential sees everything. */
export async function takeSurvey(run: Run, cluster: Cluster): Promise<Survey> {
  const client = await run.connect(cluster);
  const catalogue = catalogueOf(run, cluster, client);
  const owner = ownerName(run, cluster);
  // Before the lists, so that an entry with no object is one whose object is really gone.
  const ledger = cluster.type === 'nomad' ? await Ledger.read(client, run, owner) : undefined;
  const lists = await Promise.all(
    [...catalogue.named, catalogue.rules].map(async (kind) =>
      (await kind.collection.list()).map((object): Found => {
        const key = catalogue.keyOf(kind.name, object.name);
        return { ...object, ...ledger?.entryOf(key, object), kind, key };
      }),
    ),
  );
  const found = new Map(lists.flat().map((object) => [object.key, object]));
  ledger?.retain((key) => found.has(key));
  return { ...catalogue, run, cluster, owner, ledger, found };
}

export const foundOf = ({ found }: Survey, kind: KindName): Found[] =>
  [...found.values()].filter((object) => object.kind.name === kind);

/** Completes these objects in the survey, and returns those that could not be read. */
export async function readInFull(
  { run, cluster, found }: Survey,
  objects: readonly Found[],
): Promise<{ unread: Set<string>; failures: Failure[] }> {
  const unread = new Set(objects.map(({ key }) => key));
  const { failures } = await attemptEach(
    run,
    objects,
    ({ kind, name }) => inCluster(cluster, `${kind.name} ${name}`),
    async (listed) => {
      const { read } = listed.kind.collection;
      const full = read ? await read(listed) : listed;
      if (full) found.set(listed.key, { ...listed, ...full });
      else found.delete(listed.key);
      unread.delete(listed.key);
    },
  );
  return { unread, failures };
}

export interface Link {
  readonly kind: KindName;
  readonly name: string;
}

export const isTemplate = ({ name }: Link): boolean => name.includes('${');

/** What a role or a binding rule refers to. */
export function linksOf(spec: Spec | undefined): Link[] {
  if (!spec) return [];
  const { bindType, authMethod } = spec;
  const links = textsAt(spec, 'policies').map((name): Link => ({ kind: 'policy', name }));
  if (typeof authMethod === 'string') links.push({ kind: 'auth method', name: authMethod });
  if (bindType === 'role' || bindType === 'policy')
    links.push({ kind: bindType, name: textAt(spec, 'bindName') });
  return links;
}

export const keysLinkedBy = ({ keyOf }: Survey, spec: Spec | undefined): string[] =>
  linksOf(spec).map(({ kind, name }) => keyOf(kind, name));

export const methodKeyOf = ({ keyOf }: Survey, rule: Spec): string =>
  keyOf('auth method', textAt(rule, 'authMethod'));
