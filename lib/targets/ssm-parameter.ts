import * as z from 'zod';
import { StewardError } from '../core/errors.ts';
import { parameterName } from '../values/parameter-name.ts';
import { defineTarget, holds, inPlaceOf, keepsChanging, parameterPlace } from './target.ts';

export const ssmParameter = defineTarget({
  schema: z
    .strictObject({
      name: parameterName.describe('The name of a `SecureString` that exists in Parameter Store.'),
    })
    .describe('A parameter that someone else made. The token replaces its whole value.'),

  describe: ({ name }) => `the parameter ${name}`,

  locate: ({ name }) => ({
    place: parameterPlace(name),
    clusters: [],
    awsAccess: [
      { service: 'ssm', actions: ['GetParameter', 'GetParameterHistory', 'PutParameter'], resource: name },
    ],
    async read(reader) {
      const found = await reader.parameters.read(name);
      if (!found?.isSecure) {
        throw new StewardError(
          found ? 'unusable-secret' : 'unresolved',
          `The parameter ${name} ${found ? 'is not encrypted' : 'does not exist'}`,
          {
            remedy:
              'Make it as a SecureString, with a UUID of zeros as its value: a delivery creates no parameter.',
          },
        );
      }
      return {
        value: found.value,
        changedAt: found.changedAt,
        async write({ parameters }, token) {
          const version = await parameters.overwrite(name, inPlaceOf(found.value, token));
          if (version === found.version + 1) return;
          // Parameter Store has no conditional write, so one that came between is put back afterwards.
          const overwritten = await parameters.read(name, version - 1);
          if (!overwritten || holds(overwritten, token)) return;
          await parameters.overwrite(name, overwritten.value);
          throw keepsChanging(`The parameter ${name}`);
        },
      };
    },
  }),
});
