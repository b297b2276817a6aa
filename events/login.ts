import * as z from 'zod';
import { failureSchema } from '../lib/core/failure.ts';
import { identifier } from './parse.ts';

export const MAX_REASON_LENGTH = 16_384;

/** A header's value, with nothing that could end it. */
const header = z
  .string()
  .max(16_384)
  .regex(/^[ -~]+$/, 'must be printable ASCII');

/** What a caller asks for. The proof's signature covers all of it. */
const loginRequest = z.strictObject({
  /** The account that Steward is deployed in. Without it, the caller's own. */
  account: z
    .string()
    .regex(/^\d{12}$/)
    .optional(),
  cluster: identifier,
  access: identifier,
  ttlSeconds: z.int().positive().optional(),
  reason: z.string().max(MAX_REASON_LENGTH),
  /** Chosen by the caller, and the same in each repeat. */
  requestId: z.string().regex(/^[0-9a-f]{8}$/),
  /** The reply to an earlier attempt was lost, so any token that it got is to be revoked. */
  isRepeat: z.boolean(),
});
export type LoginRequest = z.output<typeof loginRequest>;

/** The only three things that are taken from the caller's signed GetCallerIdentity. */
const proof = z.strictObject({ authorization: header, date: header, securityToken: header.optional() });
export type Proof = z.output<typeof proof>;

export const loginEvent = z.strictObject({ request: loginRequest, proof });

/** How the product's own CLI reaches the cluster. It holds nothing of Steward's own: no client key, header or password. */
const connection = z.object({
  type: z.enum(['nomad', 'consul']),
  address: z.string(),
  region: z.string().optional(),
  namespace: z.string().optional(),
  partition: z.string().optional(),
  ca: z.string().optional(),
  serverName: z.string().optional(),
  skipVerify: z.boolean().optional(),
  /** What Steward needs to reach it, and a caller must bring. */
  needs: z.array(z.enum(['cert', 'httpAuth'])),
});
export type LoginConnection = z.output<typeof connection>;

const issued = z.object({
  secretId: z.string(),
  accessorId: z.string(),
  expirationTime: z.string(),
  identity: z.string(),
  connection,
});
export type IssuedLogin = z.output<typeof issued>;

export const loginReply = z.union([
  z.object({ issued }),
  z.object({ refused: failureSchema.pick({ code: true, message: true }) }),
]);
export type LoginReply = z.output<typeof loginReply>;
