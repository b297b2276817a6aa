import type { Grants } from '../access/estate.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { IssuedToken } from './issuer.ts';

/** Anyone's token, with all that an auditor asks about it. */
export interface TokenEntry extends IssuedToken {
  /** Nomad's name, or Consul's description, fit to show: people paste secrets into them. */
  readonly name: string;
  /** All that it names, whether or not that exists. */
  readonly held: Grants;
  /** It can make any other token. */
  readonly isManagement: boolean;
  /** It would be so again, if its retirement were undone. */
  readonly wasManagement: boolean;
  readonly isGlobal: boolean;
  readonly isBuiltIn: boolean;
  /** Its rules are its own, as before Consul 1.4, and any update would drop them. */
  readonly isLegacy?: boolean;
  /** The auth method whose login made it. */
  readonly authMethod: string | undefined;
  readonly retiredAt: number | undefined;
  /** It was given a policy or a role that no longer exists. */
  readonly hasLostGrant: boolean;
  /** The manifest's keys for a token with the rights that this one has. Nothing, if none could have them. */
  readonly declaration: object | undefined;
}

/** All of a cluster's tokens. Each write is made from a fresh read, and can be repeated. */
export interface TokenDirectory {
  /** What `keep` makes of each token that has not expired. */
  list<Kept>(this: void, keep: (token: TokenEntry) => Kept | undefined): Promise<Kept[]>;
  secretOf(token: TokenEntry): Promise<Sensitive>;
  /** Takes a token's grants away, in the one write that notes them on the token. */
  retire(token: TokenEntry, now: number): Promise<void>;
  /** Gives a retired token its grants back. Returns those that no longer exist. */
  restore(token: TokenEntry): Promise<string[]>;
}
