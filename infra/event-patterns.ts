import { Token } from 'aws-cdk-lib/core';
import type { EventPattern } from '../events/parse.ts';

/** Of the 2,048 characters that EventBridge allows a pattern. The rest is for its other fields. */
const ROOM_FOR_NAMES = 1700;
/** For a name that is known only at deploy time. */
const LONGEST_GROUP_NAME = 255;

/** Patterns that each fit a rule, and together match the same events. Only a list of groups can outgrow one. */
export function splitPattern(pattern: EventPattern): EventPattern[] {
  const names = pattern.detail.AutoScalingGroupName;
  if (!names) return [pattern];
  const lists: string[][] = [];
  let room = 0;
  for (const name of new Set(names)) {
    const size = (Token.isUnresolved(name) ? LONGEST_GROUP_NAME : name.length) + '"",'.length;
    if (size > room) {
      lists.push([]);
      room = ROOM_FOR_NAMES;
    }
    lists.at(-1)?.push(name);
    room -= size;
  }
  return lists.map((list) => ({ ...pattern, detail: { ...pattern.detail, AutoScalingGroupName: list } }));
}
