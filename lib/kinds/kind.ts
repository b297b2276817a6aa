import type * as z from 'zod';
import type { LiveToken } from '../clients/live-token.ts';
import type { ClusterObject, Collection, KindContext } from './collection.ts';
import type { Edit } from './widening.ts';
import type { Struct } from './wire.ts';

/** All that the sync knows about one kind of object. `Spec` is an object's settings. */
export interface Kind<Spec = object> {
  /** As people say it: `auth method`. Ownership records hold it, so it never changes. */
  readonly name: string;
  collection(context: KindContext): Collection<Spec>;
  /** The other kinds that it refers to by name. The order of writes and of pruning follows from these. */
  readonly links: readonly LinkTo<Spec>[];
  /** The form in which a spec is compared with the `declared` one, and shown. */
  comparable?(spec: Spec, declared: Spec | undefined): object;
  /** Whether a field's change may let someone do more. Plans mark it. */
  widens?(edit: Edit, isNew: boolean, name: string): boolean;
  /** Why the cluster would not take this write. */
  refuses?(before: Spec | undefined, after: Spec): string | undefined;
  /** The cluster does not give back all that it is sent, so Steward records what that was. */
  readonly hidesFields?: boolean;
  /** The release of Nomad that brought a field, such as `config.oidcEnablePkce`. An earlier one drops it in silence. */
  readonly since?: Readonly<Record<string, string>>;
  /**
   * A harmless variant of a spec. Nomad hashes an object's values with nothing between them, and drops a write that
   * leaves the hash as it was, as `[ab]` to `[a, b]` does. Such a write has to go by way of the variant.
   */
  variant?(spec: Spec): Spec;
  readonly shared?: Sharing<Spec>;
}

/** For objects that others write too, such as variables. Steward owns only the parts that it has declared (A4). */
export interface Sharing<Spec> {
  partsOf(spec: Spec): string[];
  /** What a token's delivery to the same part would claim. */
  placeOf(cluster: string, spec: Spec, part: string): { name: string; part: string };
  /** A spec of the same object that removes these parts, and declares no other. */
  removing(spec: Spec, parts: readonly string[]): Spec;
}

export interface LinkTo<Spec> {
  readonly to: { readonly kind: NamedKind };
  names(spec: Spec): readonly string[] | undefined;
}

/** A live token's links, or a declared token's. */
export type TokenLinks = Omit<LiveToken, 'accessor' | 'name'>;

/** A kind that has a key in the manifest. `Declaration` is one object under that key. */
export interface NamedKind<Spec = object, Declaration = Spec> extends Kind<Spec> {
  /** `import` leaves these out. */
  isBuiltIn(name: string): boolean;
  /** An object that a token holds is not pruned. */
  readonly pruning: 'never' | { heldBy(token: TokenLinks): readonly string[] };
  /** What is valid in a declaration, and seldom meant. Each follows the object's name in a sentence. */
  warnings?(declaration: Declaration, name: string): string[];
  /** With `false`, `import` prints none of them. */
  readonly isImported?: false;
  /** What `import` prints of an object, if that is not its spec. */
  imported?(spec: Spec): object;
  /** A switch that only one object may have on. */
  readonly exclusive?: {
    readonly field: string;
    /** What the object that has it is called. */
    readonly title: string;
    isOn(this: void, spec: Spec): boolean;
    turnOff(this: void, context: KindContext, object: ClusterObject): Promise<void>;
  };
  /** For an auth method: the kind of its `bindingRules`. */
  readonly rules?: Kind;
}

/** A declared key that no wire field carries would never be sent, so it is a type error. */
type EveryKeySent<Spec, Declaration> = {
  readonly [Key in Exclude<keyof Declaration, keyof Spec | 'bindingRules'>]: 'needs a wire field';
};

/** The schema of a cluster's key, which gives declarations by name, together with their kind. */
export function defineKind<Spec extends object, Schema extends z.ZodType<Record<string, NoInfer<Spec>>>>(
  schema: Schema,
  kind: { readonly fields: Struct<Spec> } & NoInfer<
    NamedKind<Spec, z.output<Schema>[string]> & EveryKeySent<Spec, z.output<Schema>[string]>
  >,
): Schema & { readonly kind: NamedKind } {
  return Object.assign(schema, { kind });
}
