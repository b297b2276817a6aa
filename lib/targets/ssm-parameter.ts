import * as z from 'zod';
import { overwriteParameter, readParameter } from '../clients/aws/parameters.ts';
import { StewardError } from '../core/errors.ts';
import { matching } from '../values/text.ts';
import { isBareToken, replaceBareToken } from './bare-token.ts';
import { defineTarget } from './target.ts';

const PLACEHOLDER_ADVICE = 'If it holds a placeholder, put any UUID there.';

/** The whole value of a SecureString that someone else made. */
export const ssmParameter = defineTarget({
  schema: z.strictObject({
    name: matching(
      /^([\w.-]+|(\/[\w.-]+)+)$/,
      'a name of letters, digits, - _ and ., or a path of such names that starts with /',
    ),
  }),

  locate: ({ name }) => ({
    // Parameter Store takes `ci` and `/ci` for one name.
    place: { name: `the parameter ${name.replace(/^\/?/, '/')}` },
    clusters: [],
    awsAccess: [
      { service: 'ssm', actions: ['GetParameter', 'GetParameterHistory', 'PutParameter'], resource: name },
    ],
    async read({ timing }) {
      const found = await readParameter(timing, name);
      if (!found?.isSecure) {
        throw new StewardError(
          found ? 'unusable-secret' : 'unresolved',
          `The parameter ${name} ${found ? 'is not encrypted' : 'does not exist'}`,
          {
            remedy: 'Make it as a SecureString, with any UUID as its value: a delivery creates no parameter.',
          },
        );
      }
      return {
        isCurrent: (token) => isBareToken(found.value, token),
        async write(token) {
          const value = replaceBareToken(`the parameter ${name}`, found.value, token, PLACEHOLDER_ADVICE);
          const version = await overwriteParameter(timing, name, value);
          if (version === found.version + 1) return;
          // Parameter Store has no conditional write, so one that came between is put back afterwards.
          const overwritten = await readParameter(timing, name, version - 1);
          if (!overwritten || isBareToken(overwritten.value, token)) return;
          await overwriteParameter(timing, name, overwritten.value);
          throw new StewardError('conflict', `The parameter ${name} keeps changing`, {
            remedy: 'Run again once its other writer is done.',
            retry: 'now',
          });
        },
      };
    },
  }),
});
