import type { Sensitive } from '../core/sensitive.ts';

/** Where a token lives, in Consul Enterprise. */
export interface Tenancy {
  readonly namespace?: string | undefined;
  readonly partition?: string | undefined;
}

/** A token as its cluster describes it. */
export interface IssuedToken {
  readonly accessor: string;
  /** The text that it was minted with, if Steward minted it. */
  readonly marker: string;
  readonly grants: readonly string[];
  readonly createdAt: number;
  readonly expiresAt: number | undefined;
  readonly tenancy: Tenancy;
}

/** All that rotation needs of Nomad or Consul. It acts as one token, and takes its own product's declarations. */
export interface Issuer<Spec> {
  /** One line for each thing that such a token may do, as in `IssuedToken.grants`. */
  grantsOf(spec: Spec): string[];
  /** Throws if the declaration names something missing that minting would not notice. */
  check(spec: Spec): Promise<void>;
  mint(spec: Spec, marker: string): Promise<{ token: IssuedToken; secret: Sensitive }>;
  /** The token that this issuer acts as; nothing if the cluster refuses it. */
  self(): Promise<IssuedToken | undefined>;
  /** The tokens whose marker starts with `prefix`. */
  list(prefix: string, tenancy: Tenancy): Promise<IssuedToken[]>;
  /** Does nothing to a token that is gone. */
  revoke(token: IssuedToken): Promise<void>;
}
