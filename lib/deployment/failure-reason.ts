import type { Failure } from '../core/failure.ts';
import { groupBy, type Group } from '../core/group-by.ts';
import { jsonBytes } from '../core/json-size.ts';
import { describeFailure, firstFew } from '../core/wording.ts';

/**
 * CloudFormation takes 4,096 bytes of JSON. The CDK's Trigger puts the message in it twice, once in the error's
 * trace, beside two stack traces and the request's ids.
 */
const MAX_BYTES = 1200;
const SUBJECTS_NAMED = 3;

/** Takes from the middle, since a message begins with its cause and ends with its remedy. */
function shorten(text: string, maxBytes: number): string {
  let short = text;
  for (
    let kept = Math.floor(maxBytes / 2);
    jsonBytes(short) > maxBytes && kept > 1;
    kept = Math.floor(kept * 0.9)
  )
    short = `${text.slice(0, kept)} ... ${text.slice(-kept)}`;
  return short;
}

/** Gives the first failure's message, and only the subjects of the others. */
function lineOf([first, ...others]: Group<Failure>): string {
  const subjects = others.map(({ subject }) => subject);
  const likewise = others.length > 0 ? ` Likewise ${firstFew(subjects, SUBJECTS_NAMED)}.` : '';
  return `${describeFailure(first)}${likewise}`;
}

/** Why a deployment's run failed, short enough to reach the person who deploys. */
export function failureReason(failures: readonly Failure[], logGroup: string): string {
  const frame = (lines: readonly string[]): string =>
    [`${failures.length} failed.`, ...lines, `The log group ${logGroup} has each in full.`].join('\n');
  const whole = frame(failures.map((failure) => lineOf([failure])));
  if (jsonBytes(whole) <= MAX_BYTES) return whole;

  const kinds = groupBy(failures, ({ cluster, code }) => `${cluster} ${code}`);
  const [first = '', ...others] = [...kinds.values()].map(lineOf);
  const lines = [shorten(first, MAX_BYTES - jsonBytes(frame([''])))];
  for (const line of others) if (jsonBytes(frame([...lines, line])) <= MAX_BYTES) lines.push(line);
  return frame(lines);
}
