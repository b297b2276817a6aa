import * as z from 'zod';
import type { HttpClient, HttpReader } from '../clients/http/client.ts';
import { StewardError } from '../core/errors.ts';
import type { Timing } from '../core/retry.ts';

export interface Writer {
  readonly client: HttpClient;
  readonly timing: Timing;
}

/** Who owns an object, and what the owner's next run must know about it. */
export const claimSchema = z.object({
  /** `manifest/cluster`. */
  owner: z.string(),
  /** Digests of the secrets that hold the owner's credential. They tell two manifests of one name apart. */
  credentials: z.array(z.string()).readonly().optional(),
  /** When it was taken over, if it is older than its declaration. With `adoptedParts`, only those parts were. */
  adoptedAt: z.number().optional(),
  adoptedParts: z.array(z.string()).readonly().optional(),
  /** If its kind hides fields: its revision after the last write, and digests of its settings and its secrets' versions. */
  sent: z.object({ revision: z.number(), settings: z.string(), secrets: z.string() }).optional(),
  /** The fields that came from secrets, and that the cluster gives back in the clear, such as `rules`. */
  masked: z.array(z.string()).readonly().optional(),
  /** If others write it too: the parts that its owner has declared, and not yet pruned. */
  parts: z.array(z.string()).readonly().optional(),
});
export type Claim = z.output<typeof claimSchema>;

/** What a plan calls the parts of a claim. */
export const CLAIM_FIELDS = { owner: 'owner', credentials: 'ownerCredential', parts: 'ownedItems' };

/** An object as a cluster has it. */
export interface ClusterObject<Spec = object> extends Partial<Claim> {
  readonly id: string;
  /** A binding rule has only its id for a name. */
  readonly name: string;
  /** Its `CreateIndex`, which tells it from another that was made later under the same name. */
  readonly created: number;
  /** Its `ModifyIndex`. */
  readonly revision: number;
  /** Unlike the two indexes, the same in every region. */
  readonly hash?: string | null | undefined;
  /** Its settings, in the manifest's spelling. A secret in them is a `Sensitive`. */
  readonly spec: Spec;
}

export const oldestFirst = (a: ClusterObject, b: ClusterObject): number => a.created - b.created;

export interface Write<Spec> {
  readonly name: string;
  readonly spec: Spec;
  readonly current: ClusterObject<Spec> | undefined;
  readonly claim: Claim;
}

/** The calls for a cluster's objects of one kind. */
export interface Collection<Spec = object> {
  /**
   * If the collection has `read`, the listed specs are incomplete. `wanted` names the objects that are declared or
   * might be pruned. A kind may list only those, if nothing links to it and `import` leaves it out.
   */
  list?(this: void, client: HttpReader, wanted: readonly string[]): Promise<ClusterObject<Spec>[]>;
  /**
   * One whole object, where a list would leave out in silence what the credential may not read. Each that is wanted is
   * then asked for by its name, and only `import` lists. Nothing may link to such a kind.
   */
  find?(this: void, client: HttpReader, name: string): Promise<ClusterObject<Spec> | undefined>;
  /** Nothing, only if the cluster says that the object is gone. */
  read?(
    this: void,
    client: HttpReader,
    listed: ClusterObject<Spec>,
  ): Promise<ClusterObject<Spec> | undefined>;
  /** Creates the object or replaces `current`, and returns it as the cluster now has it. */
  write(this: void, writer: Writer, write: Write<Spec>): Promise<ClusterObject<Spec>>;
  /** Succeeds if it is gone already. */
  remove(this: void, writer: Writer, object: ClusterObject<Spec>): Promise<void>;
  /** If the claim is stored in the object: takes it out, and changes nothing else. */
  unmark?(this: void, writer: Writer, object: ClusterObject<Spec>): Promise<void>;
}

/** For a write that lost its check-and-set. */
export const changedMeanwhile = (): StewardError =>
  new StewardError('conflict', 'Someone else changed it since the plan', { remedy: 'Plan again.' });

/** How both servers identify an object in a reply. */
const identity = z
  .object({
    ID: z.string().optional(),
    Name: z.string().optional(),
    CreateIndex: z.number(),
    ModifyIndex: z.number(),
    Hash: z.string().nullish(),
  })
  .transform(({ ID, Name, CreateIndex, ModifyIndex, Hash }) => ({
    id: ID ?? Name ?? '',
    name: Name ?? ID ?? '',
    created: CreateIndex,
    revision: ModifyIndex,
    hash: Hash,
  }));

/** Reads a reply twice over: for which object it is, and for its settings. */
export const objectOf = <Spec>(spec: z.ZodType<Spec>): z.ZodType<ClusterObject<Spec>> =>
  identity.and(spec.transform((settings) => ({ spec: settings })));
