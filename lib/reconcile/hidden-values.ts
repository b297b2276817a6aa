import { StewardError } from '../core/errors.ts';
import { MASKED, type Sensitive } from '../core/sensitive.ts';
import { versionOf } from '../run/references.ts';
import type { Reader } from '../run/run.ts';
import { referencesIn, type FoundReference } from '../values/references.ts';
import type { FieldChange } from './plan.ts';

/**
 * Nomad never gives back an auth method's or a CSI volume's secrets. So Steward keeps a record of the versions that it
 * last sent, and compares with that.
 */

export interface HiddenValue extends FoundReference {
  readonly value: Sensitive;
  /** It changes when the value does, and is safe to store. */
  readonly version: unknown;
}

/** Reads and checks what a declaration refers to. `salt` is for a value that has no version of its own. */
export function readHiddenValues(
  { references }: Reader,
  declaration: object,
  salt: string,
): Promise<HiddenValue[]> {
  return Promise.all(
    referencesIn(declaration).map(async (found) => {
      const { path, reference, check, isPayload } = found;
      const resolved = await (isPayload ? references.payload(reference) : references.resolve(reference));
      const { value } = resolved;
      const fault = check(value.reveal());
      if (fault) throw new StewardError('unusable-secret', `What \`${path.join('.')}\` refers to ${fault}`);
      return { ...found, value, version: versionOf(reference, resolved, salt) };
    }),
  );
}

/** S1: a plan shows only whether there is a value. */
export const maskedChange = (field: string, hadValue: boolean, hasValue: boolean): FieldChange => ({
  field,
  before: hadValue ? MASKED : undefined,
  after: hasValue ? MASKED : undefined,
});
