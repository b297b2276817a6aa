import * as z from 'zod';
import { listOf } from '../http/reply.ts';

/** What host volumes and CSI volumes have in common on the wire. */

export interface VolumeId {
  readonly id: string;
  readonly namespace: string;
}

export type Strings = Readonly<Record<string, string>>;
export type Capability = z.output<typeof capabilities>[number];

export interface VolumeSpec {
  readonly name: string;
  readonly namespace: string;
  readonly capacityMin?: number | undefined;
  readonly capacityMax?: number | undefined;
  readonly capabilities: readonly Capability[];
  readonly parameters: Strings;
}

export const capabilities = listOf(
  z
    .object({ AccessMode: z.string(), AttachmentMode: z.string() })
    .transform((wire) => ({ accessMode: wire.AccessMode, attachmentMode: wire.AttachmentMode })),
);

export const capabilitiesToWire = (all: readonly Capability[]): object[] =>
  all.map(({ accessMode, attachmentMode }) => ({ AccessMode: accessMode, AttachmentMode: attachmentMode }));

export const strings = z
  .record(z.string(), z.string())
  .nullish()
  .transform((all) => all ?? {});

/** Go sends what is not set as `""` or 0. */
export const optionalText = z
  .string()
  .nullish()
  .transform((text) => text || undefined);

export const optionalBytes = z
  .number()
  .nullish()
  .transform((bytes) => bytes || undefined);

/** The ids of the allocations that claim a volume. */
export const allocations = listOf(z.object({ ID: z.string() }).transform(({ ID }) => ID));
