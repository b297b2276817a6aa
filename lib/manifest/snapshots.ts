import * as z from 'zod';
import { MINUTE } from '../core/clock.ts';
import { duration } from '../values/durations.ts';
import { matching } from '../values/text.ts';

/** How often the deployed function looks whether a snapshot is due, and so how soon it repeats a save that failed. */
export const LOOK_EVERY = 5 * MINUTE;

export const snapshotSettings = z
  .strictObject({
    every: duration
      .refine((ms) => ms >= LOOK_EVERY, 'must be at least 5m.')
      .prefault('1h')
      .describe('The time between snapshots, at least 5m.'),
    keep: duration.prefault('30d').describe('How long a snapshot is kept. The newest is never deleted.'),
    bucket: matching(/^[a-z\d][a-z\d.-]{1,61}[a-z\d]$/, 'the bare name of an S3 bucket, as in acme-backups')
      .optional()
      .describe('A bucket of your own, which must block all public access. By default the stack makes one.'),
    bucketOwner: matching(/^\d{12}$/, 'an AWS account id of 12 digits, in quotes')
      .optional()
      .describe('The AWS account that owns `bucket`, if Steward runs in another.'),
  })
  .refine(({ every, keep }) => keep >= every, { path: ['keep'], message: 'must be at least `every`.' })
  .refine(({ bucket, bucketOwner }) => bucket || !bucketOwner, {
    path: ['bucketOwner'],
    message: 'needs `bucket`.',
  });

export type SnapshotSettings = z.output<typeof snapshotSettings>;
