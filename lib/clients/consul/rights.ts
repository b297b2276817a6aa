import { StewardError } from '../../core/errors.ts';
import { answered } from '../http/request.ts';

export class MissingRight extends StewardError {}

/** A rejection handler for a call that takes more than `acl = "write"`. It names the rule that the credential lacks. */
export const needing =
  (rule: string) =>
  (error: unknown): never => {
    if (!answered(error, /Permission denied/)) throw error;
    const [call] = error.message.split(' answered ');
    throw new MissingRight('denied', `${call} was denied`, {
      remedy: `Give the cluster's credential \`${rule}\`. One that \`steward init\` makes has every right.`,
    });
  };
