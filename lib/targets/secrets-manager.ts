import * as z from 'zod';
import { MINUTE } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';
import { fieldsAsText, fieldsOf, withFields, writtenFields } from '../values/json-fields.ts';
import { matching, text } from '../values/text.ts';
import { defineTarget, inPlaceOf, keepsChanging, secretPlace } from './target.ts';

/** Secrets Manager keeps 100 versions, and drops none that is under a day old. */
const WRITES_PER_DAY = 100;

const unusable = (name: string, fault: string, remedy: string): StewardError =>
  new StewardError('unusable-secret', `The secret ${name} ${fault}, and is left as it is`, { remedy });

function readField(name: string, field: string, value: Sensitive): Sensitive | undefined {
  const fields = fieldsOf(value);
  if (!fields) throw unusable(name, 'is not a JSON object', 'If it is a bare token, remove `field`.');
  if (Object.hasOwn(fields, field) && typeof (fields[field] ?? '') !== 'string')
    throw unusable(name, `has something other than text under "${field}"`, 'Choose another `field`.');
  const copies = writtenFields(value)?.filter(([key]) => key === field) ?? [];
  if (copies.length > 1) throw unusable(name, `has the key "${field}" twice`, 'Remove one.');
  return fieldsAsText(value)?.get(field);
}

export const secretsManager = defineTarget({
  schema: z
    .strictObject({
      name: matching(/^[\w/+=.@-]+$/, "the name of a secret in Steward's own account and region").describe(
        "The name of a secret that exists, in Steward's own account and region.",
      ),
      field: text
        .optional()
        .describe(
          "The top-level key of the secret's JSON that gets the token. All else stays, byte for byte.",
        ),
    })
    .describe('A secret that someone else made. The token replaces its whole value, or one key of its JSON.'),

  describe: ({ name, field }) => (field ? `field ${field} of the secret ${name}` : `the secret ${name}`),

  locate({ name, field }) {
    const place = { ...secretPlace(name, field), writesPerDay: WRITES_PER_DAY };

    const withToken = (value: Sensitive | undefined, token: Sensitive): Sensitive =>
      field ? withFields(value ?? new Sensitive('{}'), { [field]: token.reveal() }) : inPlaceOf(value, token);

    function explainAbsence(error: unknown): never {
      if (!hasCode(error, 'ResourceNotFoundException')) throw error;
      throw new StewardError('unresolved', `The secret ${name} does not exist`, {
        remedy: 'Correct its name, or make it: a delivery creates no secret.',
      });
    }

    return {
      place,
      clusters: [],
      awsAccess: [
        {
          service: 'secretsmanager',
          actions: ['GetSecretValue', 'PutSecretValue', 'UpdateSecretVersionStage'],
          resource: name,
        },
      ],
      // Each round of a race lets one writer through, and all of a secret's tokens may rotate at once.
      conflictPatience: MINUTE,
      readReplicas: async (secrets) => (await secrets.describe(name))?.replicas ?? [],
      async read(reader) {
        const { value, version, isBinary, createdAt = 0 } = (await reader.secrets.read(name)) ?? {};
        if (isBinary) throw unusable(name, 'is binary', 'Deliver to a secret that holds text.');
        return {
          value: field && value ? readField(name, field, value) : value,
          changedAt: createdAt,
          async write({ secrets }, token) {
            if (await secrets.replace(name, version, withToken(value, token)).catch(explainAbsence)) return;
            throw keepsChanging(`The secret ${name}`);
          },
        };
      },
    };
  },
});
