import type * as z from 'zod';
import type { HttpReader } from '../clients/http/client.ts';
import type { LiveToken } from '../clients/live-token.ts';
import type { RunningJob } from '../clients/nomad/running-jobs.ts';
import { refuse } from '../values/text.ts';
import type { ClusterObject, Collection, Writer } from './collection.ts';
import type { Edit } from './widening.ts';

/** All that the sync knows about one kind of object. `Spec` is an object's settings. */
export interface Kind<Spec = object> {
  /** As people say it: `auth method`. Ownership records hold it, so it never changes. */
  readonly name: string;
  /** Tokens may hold `access`, and not `data`. What is `permanent` is never removed. */
  readonly category: 'access' | 'data' | 'permanent';
  /** The objects of `data` that let someone in, such as intentions. They leave the manifest as access does. */
  isAccess?(name: string): boolean;
  /** With `object`, the collection stores each write's claim in the object, and reads it back. */
  readonly ownerIn: 'object' | 'ledger';
  /** Whether `Web` and `web` are two objects. */
  readonly namesHaveCase: boolean;
  /**
   * If a server may lack the kind: how that server answers the list, and what to do about it. If its owners are in the
   * ledger, it is listed only by `import`, and for a manifest that declares or owns one.
   */
  readonly mayBeLacking: false | { readonly answer: number | RegExp; readonly remedy: string };
  /**
   * For a kind that a secondary datacenter only has copies of: the primary, if this is not it. A copy has indexes of its
   * own, and each datacenter its own ledger, so neither check-and-set nor ownership would hold there.
   */
  primaryElsewhere?(this: void, client: HttpReader): Promise<string | undefined>;
  readonly collection: Collection<Spec>;
  /** The other kinds that it refers to by name. The order of writes and of pruning follows from these. */
  readonly links: readonly LinkTo<Spec>[];
  /** For a kind whose objects rely on each other: which of these changes must be made before which. */
  order?(revisions: readonly Revision<Spec>[]): Precedence<Spec>[];
  /** What a plan calls an object that has only an id. */
  describe?(spec: Spec): string;
  /** The form in which a spec is compared with the `declared` one, and shown. `stored` is the cluster's. */
  comparable?(spec: Spec, declared: Spec | undefined, stored?: Spec): object;
  /** Who may do more after a change of one of its settings, if anyone may. Plans mark it, with these words. */
  widens?(edit: Edit, isNew: boolean, declared: Spec): string | undefined;
  /** It holds others back, as a quota does, so `widens` also judges the settings that a deletion ends. */
  readonly isGuard?: true | ((name: string) => boolean);
  /** Why the cluster would not take this write. */
  refuses?(before: Spec | undefined, after: Spec): string | undefined;
  /** Why it must not be deleted as it is now. */
  refusesRemoval?(spec: Spec): string | undefined;
  /** The cluster does not give back all that it is sent, so the ledger records what that was. */
  readonly hidesFields?: boolean;
  /** The release of Nomad that brought a field, such as `config.oidcEnablePkce`. An earlier one drops it in silence. */
  readonly since?: Readonly<Record<string, string>>;
  /**
   * A harmless variant of a spec. Nomad hashes an object's values with nothing between them, and drops a write that
   * leaves the hash as it was, as `[ab]` to `[a, b]` does. Such a write has to go by way of the variant.
   */
  variant?(spec: Spec): Spec;
  /** How the server itself makes an object that every cluster has. Settings that are still so belong to nobody. */
  initial?(name: string): Spec | undefined;
  /** How a person deletes one that is `permanent`. */
  deleteCommand?(name: string): string | undefined;
  /** Whether a job relies on the object. A plan names such jobs once the object is no longer declared. */
  isUsedBy?(job: RunningJob, object: ClusterObject<Spec>): boolean;
  readonly shared?: Sharing<Spec>;
  /** A switch that only one object may have on. */
  readonly exclusive?: {
    readonly field: string;
    /** What the object that has it is called. */
    readonly title: string;
    isOn(this: void, spec: Spec): boolean;
    turnOff(this: void, writer: Writer, object: ClusterObject): Promise<unknown>;
  };
}

/** For objects that others write too, such as variables. Steward owns only the parts that it has declared (A4). */
interface Sharing<Spec> {
  partsOf(spec: Spec): string[];
  /** What a plan calls a part. */
  fieldOf(part: string): string;
  /** What a token's delivery to the same part would claim. */
  placeOf(cluster: string, spec: Spec, part: string): { name: string; part: string };
  /** A spec of the same object that removes these parts, and declares no other. */
  removing(spec: Spec, parts: readonly string[]): Spec;
}

/** A change of one object. A new one has no `before`, and one that is deleted no `after`. */
export interface Revision<Spec> {
  readonly name: string;
  readonly before: Spec | undefined;
  readonly after: Spec | undefined;
}

export interface Precedence<Spec> {
  readonly first: Revision<Spec>;
  readonly second: Revision<Spec>;
  /** What the object of `second` must hold while `first` is made, if that is not what it holds now. */
  readonly interim?: Spec;
}

export interface LinkTo<Spec> {
  readonly to: { readonly kind: NamedKind };
  names(this: void, spec: Spec): readonly string[] | undefined;
}

/** A live token's links, or a declared token's. */
export type TokenLinks = Pick<LiveToken, 'policies' | 'roles' | 'authMethod'>;

/** A kind that has a key in the manifest. `Declaration` is one object under that key. */
export interface NamedKind<Spec = object, Declaration = Spec> extends Kind<Spec> {
  /** The objects that a token holds, and so keeps from being pruned. Every kind of `access` has it. */
  heldBy?(token: TokenLinks): readonly string[];
  /** What is valid in a declaration, and seldom meant. Each follows the object's name in a sentence. */
  warnings?(declaration: Declaration, name: string): string[];
  /** `import` leaves these out. */
  isBuiltIn?(name: string): boolean;
  /** With `false`, `import` prints none of them. */
  readonly isImported?: false;
  /** What `import` prints of an object, if that is not its spec. */
  imported?(spec: Spec): object;
  /** An empty list or map in that is a value, which `import` prints too. */
  readonly importsEmptyValues?: true;
  /** For an auth method: the kind of its `bindingRules`. */
  readonly rules?: Kind;
}

/** An object that a cluster has, with its owner's claim wherever that is recorded. */
export interface Existing<Spec = object> extends ClusterObject<Spec> {
  readonly kind: Kind;
  readonly key: string;
}

/** `policy/deploy`: the same for any two names that the cluster takes for one. */
export const keyOf = (kind: Kind, name: string): string =>
  `${kind.name}/${kind.namesHaveCase ? name : name.toLowerCase()}`;

/** `auth-method/sso`: how `adopt` and `disown` name an object. */
export const addressOf = (kind: Kind, name: string): string =>
  keyOf(kind, name).replace(kind.name, kind.name.replaceAll(' ', '-'));

export const grantsAccess = (kind: Kind, name: string): boolean =>
  kind.isAccess?.(name) ?? kind.category === 'access';

export const displayName = ({ kind, name, spec }: Existing): string => kind.describe?.(spec) ?? name;

function checkDistinct(kind: Kind, declarations: object, context: z.RefinementCtx): void {
  const seen = new Map<string, string>();
  for (const name of Object.keys(declarations)) {
    const twin = seen.get(keyOf(kind, name));
    if (twin) refuse(context, `is the same name as "${twin}" to the cluster, which ignores case.`, name);
    seen.set(keyOf(kind, name), name);
  }
}

/** A declared key that no wire field carries would never be sent, so it is a type error. */
type EveryKeySent<Spec, Declaration> = {
  readonly [Key in Exclude<keyof Declaration, keyof Spec | 'bindingRules' | 'from'>]: 'needs a wire field';
};

type AccessIsHeld = { readonly category: 'data' | 'permanent' } | Required<Pick<NamedKind, 'heldBy'>>;

/** The schema of a cluster's key, which gives declarations by name, together with their kind. */
export function defineKind<Spec extends object, Schema extends z.ZodType<Record<string, NoInfer<Spec>>>>(
  schema: Schema,
  kind: Pick<Kind<Spec>, 'collection'> &
    AccessIsHeld &
    NoInfer<NamedKind<Spec, z.output<Schema>[string]> & EveryKeySent<Spec, z.output<Schema>[string]>>,
): Schema & { readonly kind: NamedKind } {
  const checked = schema.superRefine((declarations, context) => checkDistinct(kind, declarations, context));
  return Object.assign(checked, { kind });
}
