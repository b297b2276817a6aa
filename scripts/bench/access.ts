import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pMap from 'p-map';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { race, timeProgram, type Contender, type Row } from './measure.ts';
import { keptAlive } from './peers.ts';
import { CLI, startSubject, type Subject } from './steward.ts';

const ROUNDS = 5;
const [POLICIES, TOKENS] = [2000, 20_000];

const RULE = {
  nomad: (name: string, level: string): string => `namespace "${name}-*" { policy = "${level}" }`,
  consul: (name: string, level: string): string => `key_prefix "${name}-" { policy = "${level}" }`,
};

const upTo = (length: number): number[] => Array.from({ length }, (_, index) => index);

/** Each token has a pair of policies of its own, and half of them may do what is asked. */
export async function benchWhoCan(type: Subject['type']): Promise<Row[]> {
  const policies = upTo(POLICIES).map((index) => {
    const rules = [
      RULE[type](`team${index}`, 'write'),
      RULE[type]('shared', index % 2 === 0 ? 'write' : 'read'),
    ];
    return [`p${index}`, { rules: rules.join('\n') }];
  });
  const subject = await startSubject(type, { policies: Object.fromEntries(policies) });
  const api = keptAlive(subject);
  function mint(index: number): Promise<unknown> {
    const names = [index, index + 2 * (1 + Math.floor(index / POLICIES))].map((one) => `p${one % POLICIES}`);
    return type === 'nomad'
      ? api('POST', '/v1/acl/token', { Name: `t${index}`, Type: 'client', Policies: names })
      : api('PUT', '/v1/acl/token', { Description: `t${index}`, Policies: names.map((Name) => ({ Name })) });
  }
  await pMap(upTo(TOKENS), mint, { concurrency: 64 });
  const resource = type === 'nomad' ? 'namespace/shared-a' : 'key/shared-a';
  return race(ROUNDS, {
    [`${type}, audit`]: () => subject.steward('audit'),
    [`${type}, who-can`]: () => subject.steward('who-can', 'c', 'write', resource),
  }).finally(subject.stop);
}

/** Every rule goes from `read` to `write`, in a policy that a role and a token hold. */
export function benchDiff(type: Subject['type']): Promise<Row[]> {
  function diffOf(size: number): [string, Contender] {
    const folder = scratchFolder('bench').path;
    for (const level of ['read', 'write']) {
      const rules = upTo(size).map((index) => RULE[type](`team${index}`, level));
      const holders = { roles: { r: { policies: 'p' } }, tokens: { t: { policies: 'p' } } };
      const cluster = { type, policies: { p: { rules: rules.join('\n') } }, ...holders };
      writeFileSync(
        join(folder, `${level}.json`),
        JSON.stringify({ name: 'bench', clusters: { c: cluster } }),
      );
    }
    return [`${type}, ${size}`, () => timeProgram([...CLI, '-f', 'write.json', 'diff', 'read.json'], folder)];
  }
  return race(ROUNDS, Object.fromEntries([2000, 20_000].map(diffOf)));
}
