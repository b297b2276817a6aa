import * as z from 'zod';
import type { CsiVolume } from '../../clients/nomad/csi-volumes.ts';
import { readRecord, writeRecord } from '../../clients/nomad/records.ts';
import { digest } from '../../core/digest.ts';
import { hasCode } from '../../core/errors.ts';
import { parseJson } from '../../core/parse-json.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import type { CsiVolumeDeclaration } from '../../manifest/volumes.ts';
import { maskedChange, readHiddenValues, type HiddenValue } from '../../reconcile/hidden-values.ts';
import type { FieldChange } from '../../reconcile/plan.ts';
import type { ClusterContext, Writer } from '../common/step.ts';

/** The secrets and mount flags of a CSI volume. Nomad hides both, so a variable tells what was last sent. */
export interface HiddenFields {
  readonly secrets: Readonly<Record<string, Sensitive>>;
  /** The declared values of `context` that come from secrets. */
  readonly secretContext: Readonly<Record<string, Sensitive>>;
  /** S1: the keys of `context` whose value came from a secret, or will. */
  readonly maskedKeys: readonly string[];
  readonly fields: FieldChange[];
  readonly changesFlags: boolean;
  /** The volume has flags that someone else gave it, and the declaration has none. */
  readonly hasUnknownFlags: boolean;
  /** Nothing tells which secrets the volume has, and the declaration is silent on them. */
  readonly hasUnknownSecrets: boolean;
  /** Records that the declared ones have been sent. */
  remember(writer: Writer): Promise<void>;
}

const NONE = 'none';

/** The folder of a manifest's variables, one for each CSI volume that it has written. */
export const csiRecordsOf = (steward: string): string => `nomad-steward/${steward}/csi-volumes/`;

const byKey = (values: readonly HiddenValue[]): Record<string, Sensitive> =>
  Object.fromEntries(values.map(({ path, value }) => [path[0], value]));

export async function readHiddenFields(
  { reader, steward, nomad }: ClusterContext,
  declaration: CsiVolumeDeclaration,
  volume: CsiVolume | undefined,
): Promise<HiddenFields> {
  const { namespace, id, mountOptions } = declaration;
  const at = { namespace, path: csiRecordsOf(steward) + digest(id, 32) };
  const resolved = await readHiddenValues(reader, declaration.secrets ?? {}, at.path);
  const versions = resolved.map(({ path, version }) => JSON.stringify([...path, version])).toSorted();
  const secretContext = byKey(await readHiddenValues(reader, declaration.context ?? {}, at.path));
  const secretKeys = Object.keys(secretContext);
  const hasFlags = mountOptions.mountFlags.length > 0;
  const secrets = versions.length > 0 ? digest(versions) : NONE;
  const mountFlags = hasFlags ? digest(mountOptions.mountFlags) : NONE;

  const { items, index } = await readRecord(nomad, at);
  const sent = (item: string): string => (volume && items.get(item)) ?? NONE;
  const hadFlags = Boolean(volume?.mountOptions.mountFlags.length);
  const changesFlags = sent('mountFlags') !== mountFlags || (hasFlags && !hadFlags);

  return {
    secrets: byKey(resolved),
    secretContext,
    maskedKeys: [...secretKeys, ...(parseJson(z.array(z.string()), items.get('secretContextKeys')) ?? [])],
    fields: [
      ...(sent('secrets') === secrets
        ? []
        : [maskedChange('secrets', sent('secrets') !== NONE, secrets !== NONE)]),
      ...(changesFlags ? [maskedChange('mountOptions.mountFlags', hadFlags, hasFlags)] : []),
    ],
    // Flags that were never recorded may well be the declared ones, which Nomad accepts of a volume in use.
    changesFlags: changesFlags && (sent('mountFlags') !== NONE || !hadFlags),
    hasUnknownFlags: hadFlags && !hasFlags && sent('mountFlags') === NONE,
    hasUnknownSecrets: !declaration.secrets && !items.has('secrets'),
    async remember(writer) {
      const record = new Map(Object.entries({ id, secrets, mountFlags }));
      if (secretKeys.length > 0) record.set('secretContextKeys', JSON.stringify(secretKeys));
      // After a conflict the record is another run's, and the next plan compares with that.
      await writeRecord(writer.nomad, at, { items: record, index }).catch((error: unknown) => {
        if (!hasCode(error, 'conflict')) throw error;
      });
    },
  };
}
