import * as z from 'zod';
import type { HttpClient } from '../clients/http/client.ts';
import type { Timing } from '../core/retry.ts';

/** What a kind needs to call a cluster. */
export interface KindContext {
  readonly client: HttpClient;
  readonly timing: Timing;
  /** `manifest/cluster`, for a product that keeps an object's owner in the object. */
  readonly owner: string;
}

/** An object as a cluster has it. */
export interface ClusterObject<Spec = object> {
  readonly id: string;
  /** A binding rule has only its id for a name. */
  readonly name: string;
  /** Its `CreateIndex`, which tells it from another that was made later under the same name. */
  readonly created: number;
  /** Its `ModifyIndex`. */
  readonly revision: number;
  /** Unlike the two indexes, the same in every region. */
  readonly hash?: string | null | undefined;
  /** Where the object itself says who owns it. */
  readonly owner?: string | undefined;
  /** The fields that its owner filled from secrets, such as `rules`, where the owner's record says so. */
  readonly masked?: readonly string[] | undefined;
  /** Its settings, in the manifest's spelling. A secret in them is a `Sensitive`. */
  readonly spec: Spec;
}

/** A cluster's objects of one kind. */
export interface Collection<Spec = object> {
  /**
   * If the collection has `read`, the listed specs are incomplete. `wanted` names the objects that are declared or
   * might be pruned. A kind may list only those, if nothing links to it and `import` leaves it out.
   */
  list(this: void, wanted: readonly string[]): Promise<ClusterObject<Spec>[]>;
  /** Nothing, only if the cluster says that the object is gone. */
  read?(this: void, listed: ClusterObject<Spec>): Promise<ClusterObject<Spec> | undefined>;
  /** Creates the object or replaces `current`, and returns it as the cluster now has it. */
  write(
    this: void,
    name: string,
    spec: Spec,
    current: ClusterObject<Spec> | undefined,
    masked?: readonly string[],
  ): Promise<ClusterObject<Spec>>;
  /** Succeeds if it is gone already. */
  remove(this: void, object: ClusterObject<Spec>): Promise<void>;
}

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
  z
    .preprocess((wire) => ({ which: wire, spec: wire }), z.object({ which: identity, spec }))
    .transform(({ which, spec: settings }) => ({ ...which, spec: settings }));
