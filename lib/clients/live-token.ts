/** Anyone's token, and what it would lose by a deletion. */
export interface LiveToken {
  readonly accessor: string;
  /** Nomad's name for it, or Consul's description. */
  readonly name: string;
  /** By name on Nomad, and by id on Consul. */
  readonly policies: readonly string[];
  /** By id, since Nomad may leave a role's name out of date. */
  readonly roles: readonly string[];
  /** The method that has to outlast it. Consul deletes a method's tokens, and on Nomad only the method tells some logins. */
  readonly authMethod?: string | undefined;
  readonly createdAt: number;
  readonly expiresAt: number | undefined;
}
