import { Cron } from 'croner';
import * as z from 'zod';
import { DAY, HOUR, MINUTE } from '../core/clock.ts';
import { memoize } from '../core/memoize.ts';
import { duration, formatDuration } from '../values/durations.ts';
import { refuse, text } from '../values/text.ts';

const DEFAULT_INTERVAL = 8 * HOUR;
/** Secrets Manager keeps about 100 versions, and prunes none that is under a day old. */
const SHORTEST_INTERVAL = 30 * MINUTE;
/** The bounds of Secrets Manager's own schedules. */
const SHORTEST_SCHEDULE = 4 * HOUR;
const LONGEST_SCHEDULE = 999 * DAY;

interface Cadence {
  /** The expression for Secrets Manager. */
  readonly schedule: string;
  /** Whether that expression is slower than asked for, which leaves the rotations to the sweep. */
  readonly sweepDriven: boolean;
  /** The longest time from one rotation's slot to the next. */
  readonly interval: number;
  readonly longestWindow: number;
}

export interface RotationSchedule extends Cadence {
  readonly window: number;
  readonly grace: number;
}

function everyCadence(interval: number): Cadence | string {
  if (interval < SHORTEST_INTERVAL || interval > LONGEST_SCHEDULE) return 'must be between 30m and 999d.';
  const hours = Math.ceil(Math.max(interval, SHORTEST_SCHEDULE) / HOUR);
  const days = Math.ceil(hours / 24);
  const [rate, period] =
    hours < 24 ? [`${hours} hours`, hours * HOUR] : [`${days} day${days > 1 ? 's' : ''}`, days * DAY];
  return {
    schedule: `rate(${rate})`,
    sweepDriven: period !== interval,
    interval,
    longestWindow: Math.min(period, DAY),
  };
}

export const CRON = /^cron\(0 (\S+) (\S+) (\S+) (\S+) \*\)$/;

/** To AWS, a weekday of `L` is the last of the week. */
const cronOf = (pattern: string): Cron =>
  new Cron(pattern.replace('?', '*').replace(/ L$/, ' SAT'), {
    utcOffset: 0,
    alternativeWeekdays: true,
    sloppyRanges: true,
  });

/** The times that a pattern fires in `span` ms, as offsets from a fixed midnight. */
function slots(pattern: string, span: number): number[] {
  const start = Date.UTC(2024, 0, 1);
  const cron = cronOf(pattern);
  const found: number[] = [];
  for (let at = cron.nextRun(new Date(start - 1)); at && +at < start + span; at = cron.nextRun(at)) {
    found.push(+at - start);
  }
  return found;
}

const gaps = (times: number[]): number[] => times.slice(1).map((time, index) => time - (times[index] ?? 0));

function cronCadence(schedule: string): Cadence | string {
  const malformed =
    'must read cron(0 HOURS DAY MONTH WEEKDAY *) with ? as the day or the weekday, as in cron(0 4/8 * * ? *).';
  const [, hour, day, month, weekday] = CRON.exec(schedule) ?? [];
  if ((day === '?') === (weekday === '?')) return malformed;
  let hours: number[], days: number[];
  try {
    hours = slots(`0 ${hour} * * *`, DAY);
    days = slots(`0 0 ${day} ${month} ${weekday}`, 8 * 366 * DAY);
  } catch {
    return malformed;
  }
  const [first = 0, last = 0] = [hours[0], hours.at(-1)];
  const between = [...gaps(hours), ...gaps(days).map((gap) => gap - (last - first))];
  const interval = Math.max(...between);
  if (days.length < 2 || interval > 366 * DAY) return 'must fire at least once a year.';
  if (Math.min(...between) < SHORTEST_SCHEDULE)
    return 'fires more often than every 4h. Use `every` for that.';
  return { schedule, sweepDriven: false, interval, longestWindow: Math.min(...between, DAY - last) };
}

/** Walking the calendar takes milliseconds, and hundreds of tokens may share a schedule. */
const cachedCronCadence = memoize(cronCadence);

function scheduleCadence(written: string): Cadence | string {
  const [, count, unit] = /^rate\((\d+) +(hour|day)s?\)$/i.exec(written) ?? [];
  if (unit) return everyCadence(Number(count) * (unit.toLowerCase() === 'day' ? DAY : HOUR));
  const schedule = written.toUpperCase().replace('CRON', 'cron').replaceAll(/\s+/g, ' ');
  return cachedCronCadence(schedule);
}

export const rotation = z
  .strictObject({
    every: duration
      .optional()
      .describe(
        'The time between rotations, from `30m` to `999d`. It is `8h` unless this or `schedule` is given.',
      ),
    schedule: text
      .optional()
      .describe(
        "In place of `every`: Secrets Manager's `cron(...)` or `rate(...)`, in UTC. A `cron` fires at most every 4 hours, and at least once a year.",
      ),
    window: duration.prefault('1h').describe('How late a scheduled rotation may start, in whole hours.'),
    grace: duration
      .prefault('1h')
      .describe('How long a replaced token keeps working. Shorter than the time between rotations.'),
  })
  .transform(({ every, schedule, window, grace }, context): RotationSchedule => {
    if (schedule && every !== undefined) return refuse(context, 'has both `every` and `schedule`. Keep one.');
    const cadence = schedule ? scheduleCadence(schedule) : everyCadence(every ?? DEFAULT_INTERVAL);
    if (typeof cadence === 'string') return refuse(context, cadence, schedule ? 'schedule' : 'every');
    if (window < HOUR || window % HOUR !== 0 || window > cadence.longestWindow) {
      return refuse(
        context,
        `must be whole hours, from 1h to ${formatDuration(cadence.longestWindow)}.`,
        'window',
      );
    }
    if (grace >= cadence.interval) {
      const message = `(${formatDuration(grace)}) must be shorter than the time between rotations, or no old token is ever revoked.`;
      return refuse(context, message, 'grace');
    }
    return { ...cadence, window, grace };
  });

/** When the successor of a token that was minted at `createdAt` is due. */
export function nextRotation({ schedule, interval }: RotationSchedule, createdAt: number): number {
  const fields = CRON.exec(schedule)?.slice(1);
  // By a cluster's slow clock, a token may seem to be from just before its own slot.
  const slot = fields && cronOf(`0 ${fields.join(' ')}`).nextRun(new Date(createdAt + 5 * MINUTE));
  return slot ? slot.getTime() : createdAt + interval;
}

export const DEFAULT_ROTATION = rotation.parse({});

/** For a credential that has no schedule in Secrets Manager. */
export const CREDENTIAL_ROTATION: RotationSchedule = {
  ...rotation.parse({ every: '30d' }),
  sweepDriven: true,
};
export const NO_ROTATION: RotationSchedule = { ...CREDENTIAL_ROTATION, interval: Infinity };
