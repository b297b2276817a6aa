import { applyEdits, modify } from 'jsonc-parser';
import * as z from 'zod';
import { MINUTE } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';
import { fieldsOf } from '../values/json-fields.ts';
import { matching, text } from '../values/text.ts';
import { isBareToken, replaceBareToken } from './bare-token.ts';
import { defineTarget, keepsChanging, secretPlace } from './target.ts';

/** Secrets Manager keeps 100 versions, and drops none that is under a day old. */
const WRITES_PER_DAY = 100;

const unusable = (name: string, fault: string, remedy: string): StewardError =>
  new StewardError('unusable-secret', `The secret ${name} ${fault}, and is left as it is`, { remedy });

/** Edits the text. Parsing and printing it would change the layout of the other keys, and round their long numbers. */
function replaceField(name: string, field: string, value: Sensitive, token: Sensitive): Sensitive {
  const fields = fieldsOf(value);
  if (!fields) throw unusable(name, 'is not a JSON object', 'If it is a bare token, remove `field`.');
  if (Object.hasOwn(fields, field) && typeof (fields[field] ?? '') !== 'string')
    throw unusable(name, `has something other than text under "${field}"`, 'Choose another `field`.');

  const json = value.reveal().trim();
  const edited = applyEdits(json, modify(json, [field], token.reveal(), {}));
  const result = new Sensitive(value.reveal().replace(json, () => edited));
  if (fieldsOf(result)?.[field] === token.reveal()) return result;
  throw unusable(name, `has the key "${field}" twice`, 'Remove one.');
}

/** A secret that someone else made: its whole value, or one key of its JSON. */
export const secretsManager = defineTarget({
  schema: z.strictObject({
    name: matching(/^[\w/+=.@-]+$/, "the name of a secret in Steward's own account and region"),
    field: text.optional(),
  }),

  locate({ name, field }) {
    const place = { ...secretPlace(name, field), writesPerDay: WRITES_PER_DAY };

    function withToken(value: Sensitive | undefined, token: Sensitive): Sensitive {
      if (field) return replaceField(name, field, value ?? new Sensitive('{}'), token);
      const remedy = 'If it is JSON, name the key with `field`. If it is a placeholder, put any UUID there.';
      return value ? replaceBareToken(place.name, value, token, remedy) : token;
    }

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
      async read(reader) {
        const { value, version, isBinary } = (await reader.secrets.read(name)) ?? {};
        if (isBinary) throw unusable(name, 'is binary', 'Deliver to a secret that holds text.');
        return {
          isCurrent(token) {
            if (!value) return false;
            return field ? fieldsOf(value)?.[field] === token.reveal() : isBareToken(value, token);
          },
          async write({ secrets }, token) {
            if (await secrets.replace(name, version, withToken(value, token)).catch(explainAbsence)) return;
            throw keepsChanging(`The secret ${name}`);
          },
        };
      },
    };
  },
});
