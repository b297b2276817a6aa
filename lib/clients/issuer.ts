import type { Sensitive } from '../core/sensitive.ts';
import type { HttpClient, HttpReader } from './http/client.ts';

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
  /** In Nomad, whether it has been updated, and so may have more in its name than it was minted with. */
  readonly wasEdited?: boolean;
  /** In Consul, what stands before the marker. */
  readonly description?: string;
  /** One line for each thing that it may do, such as `policy deploy`. */
  readonly grants: readonly string[];
  readonly createdAt: number;
  readonly expiresAt: number | undefined;
  readonly tenancy: Tenancy;
}

/** A token that Steward did not rotate in, and that may have management rights, for all that a list shows. */
export interface Stranger {
  readonly name: string;
  readonly createdAt: number;
  readonly expires: boolean;
}

/** What else a caller wants to learn from a list of marked tokens. */
export interface Onlooker {
  /** The accessors of the tokens that people made are added to it. */
  readonly others?: Set<string>;
  readonly onStranger?: ((token: Stranger) => void) | undefined;
}

/** What a cluster answers to a bootstrap: its first token, or the index by which a person can allow another. */
export interface Bootstrapped {
  readonly token?: Sensitive;
  readonly resetIndex?: string | undefined;
}

/** All that rotation needs of Nomad or Consul. It takes its own product's declarations. */
export interface Issuer<Spec> {
  /** Throws if the declaration names something missing that minting would not notice. */
  check(client: HttpReader, spec: Spec): Promise<void>;
  /** The names of the cluster's policies or roles. */
  names(client: HttpReader, kind: 'policies' | 'roles', tenancy: Tenancy): Promise<string[]>;
  /** The token that the client acts as; nothing if the cluster refuses it. */
  self(client: HttpReader): Promise<IssuedToken | undefined>;
  /** The tokens whose marker holds `prefix`. */
  list(client: HttpReader, prefix: string, tenancy: Tenancy, onlooker: Onlooker): Promise<IssuedToken[]>;
  /** A token's secret; nothing if it is gone. */
  secretOf(client: HttpReader, token: IssuedToken): Promise<Sensitive | undefined>;
  /** Edits a token's name or description, and nothing else. Does nothing to a token that is gone. */
  rename(client: HttpClient, token: IssuedToken, edit: (text: string) => string): Promise<void>;
  mint(client: HttpClient, spec: Spec, marker: string): Promise<{ token: IssuedToken; secret: Sensitive }>;
  /** Does nothing to a token that is gone. */
  revoke(client: HttpClient, token: IssuedToken): Promise<void>;
  /** Asks for `secret` as the first management token. Does nothing to a cluster that has had one. */
  bootstrap(client: HttpClient, secret: Sensitive): Promise<Bootstrapped>;
}
