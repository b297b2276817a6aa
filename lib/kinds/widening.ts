import { parseDuration } from '../values/durations.ts';

/** Which changes of a field may let someone do more than before. When in doubt, one may. */

export interface Edit {
  readonly field: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

/** A list of grants has a new one. */
export function gainsGrant({ before, after }: Edit): boolean {
  const had = new Set(Array.isArray(before) ? before : []);
  return Array.isArray(after) && after.some((grant) => !had.has(grant));
}

/** A new rule lets someone in, and so may one that matches or binds something else. */
export const rebinds = ({ field }: Edit, isNew: boolean): boolean =>
  isNew ? field === 'bindType' : /^(selector|bind)/.test(field);

/** The keys that say whose logins a method believes, and what their claims mean. */
const TRUST =
  /^config\.(bound|jwks|jwtValidation|oidcDiscovery|discoveryCa|allowedRedirect|host|caCert|claimMappings|listClaimMappings)/;

/** A new method gives nothing until a rule binds it. */
export function trustsOthers({ field, before, after }: Edit, isNew: boolean): boolean {
  if (isNew) return false;
  if (field === 'tokenLocality') return after === 'global';
  if (field === 'maxTokenTtl')
    return (parseDuration(String(after)) ?? Infinity) > (parseDuration(String(before)) ?? Infinity);
  return TRUST.test(field);
}
