import { digest } from '../core/digest.ts';
import type { ClusterObject } from '../kinds/collection.ts';
import type { Kind } from '../kinds/kind.ts';
import type { FieldChange } from '../reconcile/plan.ts';
import { parseRange } from '../values/versions.ts';
import { compare, unknownSettingsOf } from './compare.ts';
import type { AclObject } from './steps.ts';

/** A declared object whose references have been read, unless it is `blocked`. */
export interface Desired extends AclObject {
  readonly spec: object;
  /** A digest of the versions of what was read. */
  readonly secrets?: string;
  /** The fields that came from secrets, and that the cluster gives back in the clear. */
  readonly masked?: readonly string[] | undefined;
  /** Why it cannot be written, whatever it holds. */
  readonly blocked?: string | undefined;
  /** The servers would now keep a field that they dropped. */
  readonly isUpgraded?: boolean;
  /** It takes the place of something that is older than the manifest's hold on it. */
  readonly adoptedAt?: number | undefined;
}

/** The differences that call for a write, and the unknown settings that one would drop on the way. */
export function findDrift(
  { kind, spec }: Desired,
  stored: object | undefined,
  secretsMatch: boolean,
): { drift: FieldChange[]; incidental: FieldChange[] } {
  const unknown = unknownSettingsOf(stored);
  const isDrift = ({ field }: FieldChange): boolean => unknown.get(field)?.isDrift ?? true;
  const all = compare(kind, stored, spec, secretsMatch);
  return { drift: all.filter(isDrift), incidental: all.filter((change) => !isDrift(change)) };
}

/** The drift that the cluster shows, so none in a secret that it hides. */
export const visibleDrift = (desired: Desired, { spec }: ClusterObject): FieldChange[] =>
  findDrift(desired, spec, true).drift;

/** Nobody has written the object since Steward sent it these secrets. */
export const holdsSecrets = ({ current, secrets = '' }: Desired): boolean =>
  current?.sent?.secrets === secrets && current.sent.revision === current.revision;

/** Nomad drops a field that it does not know. Until it is upgraded, it would only drop that field again. */
export function droppedFields(desired: Desired): FieldChange[] {
  const { current, spec, isUpgraded } = desired;
  const wasSent = holdsSecrets(desired) && current?.sent?.settings === digest(spec);
  return wasSent && !isUpgraded ? visibleDrift(desired, current) : [];
}

/** A setting with parts, such as `config.oidcClientAssertion`, is named once. */
function settingsOf(
  { since = {} }: Kind,
  dropped: readonly FieldChange[],
): { name: string; since?: string }[] {
  const names = dropped.map(
    ({ field }) => Object.keys(since).find((name) => `.${field}.`.includes(`.${name}.`)) ?? field,
  );
  return [...new Set(names)].map((name) => ({ name, since: since[name] }));
}

export function explainDropped(kind: Kind, dropped: readonly FieldChange[]): string {
  const names = settingsOf(kind, dropped).map(({ name, since }) =>
    since ? `\`${name}\` (it needs Nomad ${since})` : `\`${name}\``,
  );
  return `The server does not keep ${names.join(' or ')}. Upgrade it, or remove that from the manifest.`;
}

/** Whether every server is recent enough to keep any one of these fields. */
export const wouldKeepAny = (
  kind: Kind,
  dropped: readonly FieldChange[],
  versions: readonly string[],
): boolean =>
  settingsOf(kind, dropped).some(({ since }) => {
    const isRecentEnough = since && parseRange('semver', `>= ${since}`);
    return isRecentEnough && versions.every(isRecentEnough);
  });
