import { isDeepStrictEqual } from 'node:util';
import type { CsiVolume, CsiVolumeWrite } from '../../clients/nomad/csi-volumes.ts';
import { isEmpty } from '../../core/empty.ts';
import { isCreatedByPlugin, type CsiVolumeDeclaration } from '../../manifest/volumes.ts';
import { keepCliValues } from '../common/cli-values.ts';
import type { HiddenFields } from './hidden.ts';

/** What to write for a declaration. V7: where Nomad's CLI stored less than a spec says, the volume stays as it is. */
export function wantedCsiVolume(
  declaration: CsiVolumeDeclaration,
  { secrets, secretContext }: HiddenFields,
  volume: CsiVolume | undefined,
): { wanted: CsiVolumeWrite; warnings: string[] } {
  const plainContext = Object.fromEntries(
    Object.entries(declaration.context ?? {}).flatMap(([key, value]) =>
      typeof value === 'string' ? [[key, value] as const] : [],
    ),
  );
  const register = !isCreatedByPlugin(declaration);
  const declared = { ...declaration, register, secrets, context: { ...plainContext, ...secretContext } };
  if (!volume) return { wanted: declared, warnings: [] };

  const parameters = keepCliValues('parameters', declaration.parameters, volume.parameters);
  const context = keepCliValues('context', plainContext, volume.context);
  const warnings = [...parameters.warnings];

  function topologies(kind: 'required' | 'preferred', { topologyRequest }: CsiVolume) {
    const [asked, stored] = [declaration.topologyRequest[kind], topologyRequest[kind]];
    const wasCut = asked.length > stored.length;
    if (!wasCut || !isDeepStrictEqual(asked.slice(0, stored.length), stored)) return asked;
    warnings.push(
      `has only ${stored.length} of the ${asked.length} \`${kind}\` topologies, and that cannot change. \`nomad volume\` reads one such block at most.`,
    );
    return stored;
  }

  const source = declaration.snapshotId ?? declaration.cloneId;
  const isCopy = source !== undefined && source === (volume.snapshotId ?? volume.cloneId);
  const externalId = isCopy && declaration.externalId ? volume.externalId : declaration.externalId;
  if (externalId !== declaration.externalId)
    warnings.push(
      `stays on ${externalId}, the copy of ${source}: \`nomad volume create\` ignores an \`externalId\`.`,
    );

  // A plugin finds its storage by the context, so only a declaration that names that storage may change it.
  const ownsContext = declaration.externalId === volume.externalId;
  const hasContext = !isEmpty(declared.context);
  if (hasContext && ownsContext) warnings.push(...context.warnings);
  if (hasContext && !ownsContext)
    warnings.push(`keeps its own \`context\`. To change it, declare \`externalId: ${volume.externalId}\`.`);
  if (declaration.context && !hasContext && register && !isEmpty(volume.context))
    warnings.push(
      'keeps its `context`, which Nomad cannot clear. Deregister it, and Steward registers it anew.',
    );

  const wanted = {
    ...declared,
    // A volume with no external id was only ever registered, and its plugin may be unable to create.
    register: register || !volume.externalId,
    externalId,
    parameters: parameters.values,
    context: ownsContext ? { ...context.values, ...secretContext } : {},
    topologyRequest: { required: topologies('required', volume), preferred: topologies('preferred', volume) },
  };
  return { wanted, warnings };
}
