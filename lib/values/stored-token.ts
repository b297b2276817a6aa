import * as z from 'zod';
import { revealAsJson, Sensitive } from '../core/sensitive.ts';
import { fieldsOf, withFields } from './json-fields.ts';

const NO_TOKEN = 'not-rotated-yet';

/** What a secret holds before its first rotation. Changing it would make CloudFormation overwrite live tokens. */
export const PLACEHOLDER = `{"format":1,"secret_id":"${NO_TOKEN}"}`;

const storedToken = z.object({
  format: z.literal(1),
  secret_id: z.string().transform((value) => new Sensitive(value)),
  accessor_id: z.string(),
  address: z.string(),
  expiration_time: z.string().nullable(),
  create_time: z.string(),
  /** The version that was current when this one was minted, and the only one that it may replace. */
  replaces: z.string().nullable(),
  region: z.string().optional(),
  namespace: z.string().optional(),
  partition: z.string().optional(),
  /** As the token's marker has it, which saves a rotation from asking the cluster whose token it replaces. */
  minted_by: z.string().optional(),
  /** Its places, so that a plan can name one that is no longer declared. */
  delivered_to: z.array(z.string()).optional(),
});

/** Format 1 of a secret's value. */
export type StoredToken = z.output<typeof storedToken>;

/** Whether a value is Steward's JSON, with or without a token, and whatever keys were added to it. */
export const isStewardsJson = (value: Sensitive): boolean => {
  const fields = fieldsOf(value);
  return fields?.format === 1 && typeof fields.secret_id === 'string';
};

/** Keeps the keys that someone has added to the value that it replaces. */
export function encodeStoredToken(token: StoredToken, replaced?: Sensitive): Sensitive {
  const encoded = new Sensitive(revealAsJson(token).json);
  if (!replaced || !isStewardsJson(replaced) || foreignFields(replaced).length === 0) return encoded;
  const fields = fieldsOf(encoded);
  return withFields(
    replaced,
    Object.fromEntries(Object.keys(storedToken.shape).map((key) => [key, fields?.[key]])),
  );
}

/** Nothing, for a value that a rotation did not write. */
export const parseStoredToken = (value: Sensitive): StoredToken | undefined =>
  storedToken.safeParse(fieldsOf(value)).data;

/** The keys of a token as `nomad` and `consul` print it. */
const PRINTED_KEYS = `AccessorID SecretID Name Description Type Global Local Policies Roles Rules Legacy Hash
  ServiceIdentities NodeIdentities TemplatedPolicies AuthMethod AuthMethodNamespace Namespace Partition
  CreateTime ExpirationTime ExpirationTTL CreateIndex ModifyIndex`.split(/\s+/);

/** The keys of a JSON value that belong neither to Steward's format nor to a token as Nomad or Consul prints it. */
export function foreignFields(value: Sensitive): string[] {
  const fields = fieldsOf(value) ?? {};
  const known = 'SecretID' in fields ? PRINTED_KEYS : Object.keys(storedToken.shape);
  return Object.keys(fields).filter((key) => !known.includes(key));
}

/** The token in a value: bare, in Steward's JSON, or in what `nomad acl bootstrap -json` prints. */
export function tokenIn(value: Sensitive): Sensitive | undefined {
  const fields = fieldsOf(value);
  const token = fields ? (fields.secret_id ?? fields.SecretID) : value.reveal().trim();
  return typeof token === 'string' && /^[!-~]+$/.test(token) && token !== NO_TOKEN
    ? new Sensitive(token)
    : undefined;
}

/** Whether a value is what a secret is made with: none, a blank, `{}` or the placeholder. */
export const holdsNothing = (value: Sensitive | undefined): boolean =>
  !value || /^\s*(\{\s*\})?\s*$/.test(value.reveal()) || value.reveal() === PLACEHOLDER;
