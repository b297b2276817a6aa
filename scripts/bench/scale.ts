import pMap from 'p-map';
import { race, type Row } from './measure.ts';
import { keptAlive } from './peers.ts';
import { named, RULES, startSubject, type Subject } from './steward.ts';

const ROUNDS = 5;
const SIZES = [200, 2000];
/** Long enough that a token takes some 600 bytes of a list. */
const LOGIN = 'token created via login'.padEnd(320, '.');

/** Times a command on one cluster of each size. */
async function atEachSize(
  sizes: readonly number[],
  start: (size: number) => Promise<Subject>,
  ...command: string[]
): Promise<Row[]> {
  const subjects = await pMap(sizes, start, { concurrency: 1 });
  const contenders = subjects.map(
    ({ type, steward }, index) => [`${type}, ${sizes[index]}`, () => steward(...command)] as const,
  );
  return race(ROUNDS, Object.fromEntries(contenders)).finally(() =>
    Promise.all(subjects.map(({ stop }) => stop())),
  );
}

/** A cluster that holds these many of Steward's tokens, and of others'. */
async function withTokens(type: Subject['type'], ours: number, foreign: number): Promise<Subject> {
  const subject = await startSubject(type, { tokens: named(ours, 't', { policies: ['reader'] }) });
  await subject.steward('rotate', '--all', '--create');
  const api = keptAlive(subject);
  const mint = (): Promise<unknown> =>
    type === 'nomad'
      ? api('POST', '/v1/acl/token', { Name: 'a login', Type: 'client', Policies: ['reader'] })
      : api('PUT', '/v1/acl/token', { Description: LOGIN, Policies: [{ Name: 'reader' }] });
  await pMap(Array.from({ length: foreign }), mint, { concurrency: 64 });
  return subject;
}

export const benchSweep = (type: Subject['type']): Promise<Row[]> =>
  atEachSize(SIZES, (size) => withTokens(type, size, 10 * size), 'sweep');

/** Consul can neither filter its list of tokens nor send it in pages. */
export const benchForeignTokens = (): Promise<Row[]> =>
  atEachSize([10_000, 100_000], (foreign) => withTokens('consul', 20, foreign), 'sweep');

/** Each is hand-made, so each has a line in the table. */
export const benchAudit = (type: Subject['type']): Promise<Row[]> =>
  atEachSize([2000, 20_000], (foreign) => withTokens(type, 1, foreign), 'audit');

export function benchSync(type: Subject['type']): Promise<Row[]> {
  const declare = (size: number): object => ({
    policies: named(size / 2, 'p', { rules: RULES[type] }),
    roles: named(size / 2, 'r', { policies: ['p0'] }),
  });
  return atEachSize(SIZES, (size) => startSubject(type, declare(size)), 'apply', '--yes');
}

/** Each variable takes the five keys of a secret of its own. */
function withVariables(count: number): Promise<Subject> {
  const secrets = named(count, 'v', JSON.stringify(named(5, 'key', 'x'.repeat(40))));
  const variables = Object.keys(secrets).map((secret) => [secret, { itemsFrom: { secret } }]);
  return startSubject('nomad', { variables: Object.fromEntries(variables) }, secrets);
}

export const benchVariables = (): Promise<Row[]> => atEachSize([50, 500], withVariables, 'apply', '--yes');
