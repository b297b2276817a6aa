import { listServerVersions } from '../clients/nomad/servers.ts';
import type { Kind } from '../kinds/kind.ts';
import type { FieldChange } from '../reconcile/plan.ts';
import { parseRange } from '../values/versions.ts';
import type { AclInventory } from './inventory.ts';

/** Nomad takes a write with a field that it does not know, and drops the field. */

interface Need {
  readonly field: string;
  readonly version?: string | undefined;
}

/** A setting with parts, such as `config.oidcClientAssertion`, is named once. */
function needsOf({ since = {} }: Kind, dropped: readonly FieldChange[]): Need[] {
  const fields = dropped.map(
    ({ field }) => Object.keys(since).find((key) => `${field}.`.startsWith(`${key}.`)) ?? field,
  );
  return [...new Set(fields)].map((field) => ({ field, version: since[field] }));
}

export function explainDropped(kind: Kind, dropped: readonly FieldChange[]): string {
  const names = needsOf(kind, dropped).map(
    ({ field, version }) => `\`${field}\`${version ? ` (it needs Nomad ${version})` : ''}`,
  );
  return `The server does not keep ${names.join(' or ')}. Upgrade it, or remove that from the manifest.`;
}

/** Whether every server has by now been upgraded far enough to keep any of these fields. */
export async function wouldKeepAny(
  { client }: AclInventory,
  kind: Kind,
  dropped: readonly FieldChange[],
): Promise<boolean> {
  const tests = needsOf(kind, dropped).flatMap(
    ({ version }) => (version && parseRange('semver', `>= ${version}`)) || [],
  );
  if (tests.length === 0) return false;
  const running = await listServerVersions(client);
  return tests.some((isRecentEnough) => running.every(isRecentEnough));
}
