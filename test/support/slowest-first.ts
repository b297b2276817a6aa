import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Each waits on agents for a minute or more. One that started late would end the run alone, with the cores idle. */
const SLOW = [
  'tokens/faults',
  'infra/node-replacement',
  'infra/slow-account',
  'nodes/leaving',
  'soak',
  'migration/guide',
  'tokens/operator',
  'acl/faults',
  'releases/upgrade',
  'volumes/events',
  'volumes/adoption',
  'volumes/changing-nodes',
  'status/all',
  'infra/apps',
  'status/progress',
  'sandbox/cleanup',
];

/** Vitest goes by the last run's times, which a clean checkout lacks. */
export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isSlow = ({ moduleId }) => SLOW.some((name) => moduleId.endsWith(`/test/${name}.test.ts`));
    return (await super.sort(files)).toSorted((a, b) => Number(isSlow(b)) - Number(isSlow(a)));
  }
}
