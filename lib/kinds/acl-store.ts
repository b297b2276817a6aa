/** What the ACL sync needs of a cluster. Nomad's and Consul's clients both provide it. */

/** An object's settings, in the manifest's spelling. A secret in them is a `Sensitive`. */
export type Spec = Readonly<Record<string, unknown>>;

export interface AclObject {
  readonly id: string;
  /** A binding rule has only its id for a name. */
  readonly name: string;
  /** Tells it from another that was made later under the same name. */
  readonly created: number;
  /** Changes with every write. */
  readonly revision: number;
  /** Unlike the two indexes, the same in every region. */
  readonly hash?: string | null | undefined;
  /** Where the object itself says who owns it. */
  readonly owner?: string | undefined;
  readonly spec: Spec;
}

/** A cluster's objects of one kind. */
export interface Collection {
  /** Where there is a `read`, their specs are not complete. */
  readonly list: () => Promise<AclObject[]>;
  /** Nothing, only if the cluster says that the object is gone. */
  readonly read?: (listed: AclObject) => Promise<AclObject | undefined>;
  /** Creates the object or replaces `current`, and returns it as the cluster now has it. */
  readonly write: (name: string, spec: Spec, current: AclObject | undefined) => Promise<AclObject>;
  /** Succeeds if it is gone already. */
  readonly remove: (object: AclObject) => Promise<void>;
}

/** A live token, and what it would lose by a deletion. */
export interface Holder {
  readonly accessor: string;
  readonly policies: readonly string[];
  readonly roleIds: readonly string[];
  /** The method whose deletion would delete the token. */
  readonly authMethod?: string | undefined;
}

export interface AclStore {
  readonly policies: Collection;
  readonly roles: Collection;
  readonly authMethods: Collection;
  readonly bindingRules: Collection;
  readonly holders: () => Promise<Holder[]>;
}
