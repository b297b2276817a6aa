import { matching } from './text.ts';

export const parameterName = matching(
  /^([\w.-]+|(\/[\w.-]+)+)$/,
  'a name of letters, digits, - _ and ., or a path of such names that starts with /',
);

/** Parameter Store takes `ci` and `/ci` for one name. */
export const parameterPath = (name: string): string => name.replace(/^\/?/, '/');
