// Secrets Manager's page "Rotation schedules" lists fewer forms than cron has. The others may work, so they only warn.

import { DAY, HOUR } from '../core/clock.ts';
import type { Manifest } from './cluster.ts';
import { declaredTokens } from './declared-tokens.ts';
import { CRON, type RotationSchedule } from './rotation.ts';

/** In the order of an expression's fields. */
const DOCUMENTED_FORMS = [
  { field: 'hours', form: /^(\d+|\d*\/\d+)$/, examples: '6 or 6/12' },
  { field: 'day', form: /^([?*L]|\d+\/\d+|\d+([,-]\d+)*)$/, examples: '1,15, 1-15, 1/2 or L' },
  { field: 'month', form: /^(\*|\w+\/\d+|\w+([,-]\w+)*)$/, examples: 'JAN,JUL, 1-3 or 1/3' },
  { field: 'weekday', form: /^([?*]|\w+[/#]\d|\w+([,-]\w+)*)$/, examples: 'MON-FRI, 1,4, 1/2 or TUE#3' },
];

function warningAbout({ schedule, window }: RotationSchedule): string | undefined {
  const written = CRON.exec(schedule)?.slice(1) ?? [];
  for (const [index, { field, form, examples }] of DOCUMENTED_FORMS.entries()) {
    const value = written[index];
    if (value === undefined || form.test(value)) continue;
    return `has ${value} as its ${field}, a form that Secrets Manager does not document and a deployment may refuse. It documents such forms as ${examples}.`;
  }

  // Windows start at midnight, and the day's last is short where the hours do not divide it.
  const [, hours] = /^rate\((\d+) hours\)$/.exec(schedule) ?? [];
  const lastWindow = hours ? DAY % (Number(hours) * HOUR) : 0;
  if (lastWindow === 0 || window <= lastWindow) return undefined;
  return `has a window that can cross midnight UTC, which Secrets Manager may refuse. Make it ${lastWindow / HOUR}h or less.`;
}

export const scheduleWarningsIn = (manifest: Manifest): { path: string[]; message: string }[] =>
  declaredTokens(manifest).flatMap(({ cluster, key, isCredential, spec }) => {
    const message = warningAbout(spec.rotation);
    const keys = isCredential ? ['credentialRotation'] : ['tokens', key, 'rotation'];
    return message ? [{ path: ['clusters', cluster.name, ...keys], message }] : [];
  });
