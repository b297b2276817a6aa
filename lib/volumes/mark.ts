import * as z from 'zod';
import type { HostVolumeSpec, VolumeConstraint } from '../clients/nomad/host-volumes.ts';
import { parseJson } from '../core/parse-json.ts';

/**
 * A host volume has no description or metadata, and plugins refuse parameters that they do not know. So who made it
 * is written in a constraint that every node meets. Nomad never lets an update change a constraint.
 */
const ATTRIBUTE = '${meta.nomad-steward}';

const mark = z.object({
  format: z.literal(1),
  /** The manifest's name. */
  steward: z.string(),
  /** The declaration's key. */
  volume: z.string(),
  /** The id and the time of the request that made an on-demand volume. */
  id: z.string().optional(),
  requestedAt: z.string().optional(),
  /** The lost volume whose place it took. */
  replaces: z.object({ volumeId: z.string(), nodeId: z.string() }).optional(),
});

export type Mark = Omit<z.output<typeof mark>, 'format'>;

export const asConstraint = (made: Mark): VolumeConstraint => ({
  attribute: ATTRIBUTE,
  operator: '!=',
  value: JSON.stringify({ format: 1, ...made }),
});

export const markOf = ({ constraints }: HostVolumeSpec): Mark | undefined =>
  parseJson(mark, constraints.findLast(({ attribute }) => attribute === ATTRIBUTE)?.value);
