import type { CsiVolume } from '../clients/nomad/csi-volumes.ts';
import { readVariable, writeVariable } from '../clients/nomad/variables.ts';
import { digest } from '../core/digest.ts';
import { hasCode } from '../core/errors.ts';
import { MASKED, Sensitive } from '../core/sensitive.ts';
import type { CsiVolumeDeclaration } from '../manifest/volumes.ts';
import type { Change } from '../reconcile/plan.ts';
import type { ClusterContext } from './inventory.ts';

/** The secrets and mount flags of a CSI volume. Nomad hides both, so a variable tells what was last sent. */
export interface HiddenFields {
  readonly secrets: Readonly<Record<string, Sensitive>>;
  readonly fields: Change['fields'];
  readonly changesFlags: boolean;
  /** The volume has flags that someone else gave it, and the declaration has none. */
  readonly hasUnknownFlags: boolean;
  /** Records that the declared ones have been sent. */
  remember(): Promise<void>;
}

const NONE = 'none';

export async function readHiddenFields(
  { run, nomad }: ClusterContext,
  declaration: CsiVolumeDeclaration,
  volume: CsiVolume | undefined,
): Promise<HiddenFields> {
  const { namespace, id, mountOptions } = declaration;
  const at = { namespace, path: `nomad-steward/${run.manifest.name}/csi-volumes/${digest(id, 32)}` };
  const resolved = await Promise.all(
    Object.entries(declaration.secrets).map(async ([key, reference]) => {
      const { value } = await run.references.resolve(reference);
      const version = await run.references.versionOf(reference, at.path);
      return { key, value, version };
    }),
  );
  const versions = resolved.map(({ key, version }) => JSON.stringify([key, version])).toSorted();
  const hasFlags = mountOptions.mountFlags.length > 0;
  const secrets = versions.length > 0 ? digest(versions) : NONE;
  const mountFlags = hasFlags ? digest(mountOptions.mountFlags) : NONE;

  const { items, index } = await readVariable(nomad, at);
  const sent = (item: string): string => (volume && items[item]?.reveal()) ?? NONE;
  const hadFlags = Boolean(volume?.mountOptions.mountFlags.length);
  const changesFlags = sent('mountFlags') !== mountFlags || (hasFlags && !hadFlags);
  const field = (name: string, had: boolean, has: boolean): Change['fields'][number] => ({
    field: name,
    before: had ? MASKED : undefined,
    after: has ? MASKED : undefined,
  });

  return {
    secrets: Object.fromEntries(resolved.map(({ key, value }) => [key, value])),
    fields: [
      ...(sent('secrets') === secrets ? [] : [field('secrets', sent('secrets') !== NONE, secrets !== NONE)]),
      ...(changesFlags ? [field('mountOptions.mountFlags', hadFlags, hasFlags)] : []),
    ],
    // Flags that were never recorded may well be the declared ones, which Nomad accepts of a volume in use.
    changesFlags: changesFlags && (sent('mountFlags') !== NONE || !hadFlags),
    hasUnknownFlags: hadFlags && !hasFlags && sent('mountFlags') === NONE,
    async remember() {
      if (index === 0 && secrets === NONE && !hasFlags) return;
      const record = Object.entries({ format: '1', id, secrets, mountFlags });
      const next = Object.fromEntries(record.map(([key, value]) => [key, new Sensitive(value)]));
      // After a conflict the record is another run's, and the next plan compares with that.
      await writeVariable(nomad, at, { items: next, index }).catch((error: unknown) => {
        if (!hasCode(error, 'conflict')) throw error;
      });
    },
  };
}
