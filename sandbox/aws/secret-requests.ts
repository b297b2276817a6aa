import * as z from 'zod';

// Strict, so that a parameter which the stand-in does not model fails instead of being ignored.
const SecretId = z.string().min(1);
const VersionId = z.string().min(32).max(64);
const VersionStage = z.string().min(1).max(256);
const SecretString = z
  .string()
  .min(1)
  .refine((value) => Buffer.byteLength(value) <= 65_536, 'must be at most 65536 bytes');
const TagText = z.string().regex(/^[\p{L}\p{N} +\-=._:/@]*$/u);

export const CreateSecret = z.strictObject({
  Name: z.string().regex(/^[\w/+=.@-]{1,512}$/),
  Description: z.string().optional(),
  KmsKeyId: z.string().optional(),
  SecretString: SecretString.optional(),
  SecretBinary: z.base64().min(1).optional(),
  ClientRequestToken: VersionId.optional(),
  Tags: z
    .array(z.strictObject({ Key: TagText.min(1).max(128), Value: TagText.max(256).optional() }))
    .max(50)
    .optional(),
});

export const DescribeSecret = z.strictObject({ SecretId });

export const ListSecrets = z.strictObject({
  Filters: z
    .tuple([z.strictObject({ Key: z.literal('name'), Values: z.tuple([z.string().min(1)]) })])
    .optional(),
  MaxResults: z.int().min(1).max(100).optional(),
  NextToken: z.string().optional(),
});

export const GetSecretValue = z.strictObject({
  SecretId,
  VersionId: VersionId.optional(),
  VersionStage: VersionStage.optional(),
});

export const PutSecretValue = z.strictObject({
  SecretId,
  SecretString,
  ClientRequestToken: VersionId.optional(),
  VersionStages: z.array(VersionStage).min(1).max(20).optional(),
  RotationToken: z.string().optional(),
});

export const UpdateSecretVersionStage = z.strictObject({
  SecretId,
  VersionStage,
  MoveToVersionId: VersionId.optional(),
  RemoveFromVersionId: VersionId.optional(),
});

export const RotateSecret = z.strictObject({
  SecretId,
  ClientRequestToken: VersionId.optional(),
  RotationLambdaARN: z.string().optional(),
  RotateImmediately: z.boolean().optional(),
  RotationRules: z
    .strictObject({
      AutomaticallyAfterDays: z.int().optional(),
      ScheduleExpression: z.string().optional(),
      Duration: z.string().optional(),
    })
    .optional(),
});

export const DeleteSecret = z.strictObject({
  SecretId,
  RecoveryWindowInDays: z.int().min(7).max(30).optional(),
  ForceDeleteWithoutRecovery: z.boolean().optional(),
});

export type CreateSecret = z.infer<typeof CreateSecret>;
export type DescribeSecret = z.infer<typeof DescribeSecret>;
export type ListSecrets = z.infer<typeof ListSecrets>;
export type GetSecretValue = z.infer<typeof GetSecretValue>;
export type PutSecretValue = z.infer<typeof PutSecretValue>;
export type UpdateSecretVersionStage = z.infer<typeof UpdateSecretVersionStage>;
export type RotateSecret = z.infer<typeof RotateSecret>;
export type DeleteSecret = z.infer<typeof DeleteSecret>;
