import pMap from 'p-map';
import { race, type Row } from './measure.ts';
import { keptAlive } from './peers.ts';
import { named, RULES, startSubject, type Subject } from './steward.ts';

const ROUNDS = 5;
const SIZES = [200, 2000];

/** Times a command on one cluster of each size. */
async function atEachSize(start: (size: number) => Promise<Subject>, ...command: string[]): Promise<Row[]> {
  const subjects = await pMap(SIZES, start, { concurrency: 1 });
  const contenders = subjects.map(
    ({ type, steward }, index) => [`${type}, ${SIZES[index]}`, () => steward(...command)] as const,
  );
  return race(ROUNDS, Object.fromEntries(contenders)).finally(() =>
    Promise.all(subjects.map(({ stop }) => stop())),
  );
}

export function benchSweep(type: Subject['type']): Promise<Row[]> {
  return atEachSize(async (size) => {
    const subject = await startSubject(type, { tokens: named(size, 't', { policies: ['reader'] }) });
    await subject.steward('rotate', '--all', '--create');
    const api = keptAlive(subject);
    const mint = (): Promise<unknown> =>
      type === 'nomad'
        ? api('POST', '/v1/acl/token', { Name: 'a login', Type: 'client', Policies: ['reader'] })
        : api('PUT', '/v1/acl/token', { Description: 'a login', Policies: [{ Name: 'reader' }] });
    await pMap(Array.from({ length: 10 * size }), mint, { concurrency: 32 });
    return subject;
  }, 'sweep');
}

export function benchSync(type: Subject['type']): Promise<Row[]> {
  const declare = (size: number): object => ({
    policies: named(size / 2, 'p', { rules: RULES[type] }),
    roles: named(size / 2, 'r', { policies: ['p0'] }),
  });
  return atEachSize((size) => startSubject(type, declare(size)), 'apply', '--yes');
}
