import * as z from 'zod';
import { refuse } from './text.ts';

/** A role as STS reports it, which is without its path. No two roles of an account share a name, whatever their paths. */
export interface AwsRole {
  readonly partition: string;
  readonly account: string;
  /** For one of Identity Center's, it may end in `_*`. */
  readonly name: string;
}

/** Someone who has assumed a role. */
export interface Session {
  readonly account: string;
  readonly role: string;
  readonly session: string;
}

const ROLE_ARN = /^arn:(aws[a-z-]*):iam::(\d{12}):role\/((?:[\w+=,.@*-]+\/)*)([\w+=,.@*-]{1,64})$/;
const SESSION_ARN = /^arn:aws[a-z-]*:sts::(\d{12}):assumed-role\/([\w+=,.@-]{1,64})\/([\w+=,.@-]{1,64})$/;
/** Identity Center names a role after its permission set, and adds an id that differs in each account. */
const PERMISSION_SET = /^AWSReservedSSO_[^*]+_\*$/;

export const awsRole = z.string().transform((written, context): AwsRole => {
  const [arn, partition = '', account = '', , name = ''] = ROLE_ARN.exec(written) ?? [];
  if (!arn) return refuse(context, "must be a role's ARN, such as arn:aws:iam::123456789012:role/OnCall.");
  if (name.includes('*') && !PERMISSION_SET.test(name)) {
    return refuse(
      context,
      "may have * only for the id in Identity Center's AWSReservedSSO_NAME_*, since whoever can create a role could match any other pattern. List each role.",
    );
  }
  return { partition, account, name };
});

export const arnOfRole = ({ partition, account, name }: AwsRole): string =>
  `arn:${partition}:iam::${account}:role/${name}`;

/** Nothing, for a user, a federated user or an account's root. */
export function sessionIn(arn: string): Session | undefined {
  const [found, account = '', role = '', session = ''] = SESSION_ARN.exec(arn) ?? [];
  return found ? { account, role, session } : undefined;
}

/** `ACCOUNT/ROLE/SESSION`, as markers and events have it. */
export const identityOf = ({ account, role, session }: Session): string => `${account}/${role}/${session}`;

function hasName({ name }: AwsRole, role: string): boolean {
  if (!name.endsWith('*')) return role === name;
  // The id has no underscore, so the permission set OnCall_Trainee does not pass for OnCall.
  const start = name.slice(0, -1);
  return role.startsWith(start) && /^[^_]+$/.test(role.slice(start.length));
}

export function admits(roles: readonly AwsRole[], identity: string): boolean {
  const [account, role = ''] = identity.split('/');
  return roles.some((one) => one.account === account && hasName(one, role));
}
