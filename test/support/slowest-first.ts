import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** The longest. One that started late would end the run alone. */
const LONG = ['tokens/faults', 'infra/slow-account', 'tokens/operator', 'acl/faults', 'migration/guide'];

/** These mostly wait on agents, so several at once would leave the cores idle. Longest first. */
const WAITING = [
  'infra/node-replacement',
  'volumes/events',
  'nodes/leaving',
  'infra/rehearsal',
  'volumes/adoption',
  'volumes/changing-nodes',
  'status/all',
  'volumes/lost-nodes',
  'volumes/csi',
  'status/progress',
  'sandbox/cleanup',
];
/** Every third file is one that waits. */
const SPACING = 3;

/** Vitest goes by the last run's times, which a clean checkout lacks. */
export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const named = (name: string) =>
      files.filter(({ moduleId }) => moduleId.endsWith(`/test/${name}.test.ts`));
    const waiting = WAITING.flatMap(named);
    const longestFirst = new Set([...LONG.flatMap(named), ...(await super.sort(files))]);
    const order = [...longestFirst].filter((file) => !waiting.includes(file));
    for (const [index, file] of waiting.entries()) order.splice(index * SPACING, 0, file);
    return order;
  }
}
