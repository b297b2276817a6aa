import { Command, Option } from '@commander-js/extra-typings';
import { MINUTE } from '../../lib/core/clock.ts';
import { SAFEGUARDS } from './part.ts';
import { soak } from './soak.ts';

const { minutes, ...options } = new Command('npm run soak --')
  .option('--seed <number>', 'for every random choice', Number, 1)
  .option('--rotations <number>', 'how many to do', Number, 2000)
  .option('--minutes <number>', 'stop after this long, and fail', Number, 30)
  .addOption(
    new Option('--without <safeguards...>', 'take these away, to see the soak fail').choices(SAFEGUARDS),
  )
  .parse()
  .opts();

const onProgress = (message: string): void => console.log(`${Math.round(process.uptime())} s: ${message}`);

const report = await soak({ ...options, timeLimit: minutes * MINUTE, onProgress });
const isClean =
  (report.work.rotations ?? 0) >= options.rotations &&
  Object.values(report.harm).every((count) => count === 0);
console.log(report);
onProgress(isClean ? 'Passed.' : 'Failed.');
process.exitCode = isClean ? 0 : 1;
