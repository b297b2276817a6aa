export const FORMAT = '1';

/** Steward's own notes in a cluster: a variable or a key that holds no secret, and that states its format. */
export interface StateRecord {
  readonly items: Map<string, string>;
  /** 0 for a record that does not exist. */
  readonly index: number;
}
