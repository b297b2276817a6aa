import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { cleanEnvironment, type Environment } from '../../sandbox/processes/environment.ts';

const SAMPLE_EVERY = 25;

export interface Cost {
  readonly ms: number;
  /** The sum of each process's peak resident memory. */
  readonly megabytes?: number;
}

export type Contender = () => Promise<Cost>;
export type Row = readonly string[];

/** Notes the peak memory of a process and its descendants, from Linux's /proc. */
function samplePeaks(pid: string, peaks: Map<string, number>): void {
  try {
    const [, kilobytes] = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8')) ?? [];
    if (kilobytes) peaks.set(pid, Number(kilobytes));
    for (const task of readdirSync(`/proc/${pid}/task`)) {
      const children = readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').split(' ');
      for (const child of children.filter(Boolean)) samplePeaks(child, peaks);
    }
  } catch {
    // It has just exited.
  }
}

/** Runs a program to its end, start-up included. Throws unless it succeeds. */
export async function timeProgram(
  [program = '', ...args]: readonly string[],
  cwd = '.',
  env: Environment = {},
): Promise<Cost> {
  const start = performance.now();
  const child = spawn(program, args, {
    cwd,
    env: { ...cleanEnvironment(), ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const peaks = new Map<string, number>();
  let megabytes = 0;
  const sampler = setInterval(() => {
    // Cleared each time, so that processes which never ran together are not added up.
    peaks.clear();
    samplePeaks(String(child.pid), peaks);
    megabytes = Math.max(megabytes, ([...peaks.values()].reduce((sum, peak) => sum + peak, 0) * 1024) / 1e6);
  }, SAMPLE_EVERY);
  const [errors] = await Promise.all([text(child.stderr), once(child, 'exit')]).finally(() =>
    clearInterval(sampler),
  );
  if (child.exitCode !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${errors.slice(-2000)}`);
  return { ms: performance.now() - start, megabytes };
}

export async function timeCalls(work: () => Promise<unknown>): Promise<Cost> {
  const start = performance.now();
  await work();
  return { ms: performance.now() - start };
}

export async function repeat(times: number, call: () => Promise<unknown>): Promise<void> {
  for (let done = 0; done < times; done++) await call();
}

export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;

/** Runs the contenders in turn, round after round. Each row has medians, and the time as a ratio to the first contender's in the same round. */
export async function race(
  rounds: number,
  contenders: Record<string, Contender | undefined>,
): Promise<Row[]> {
  const entries = Object.entries(contenders).flatMap(([name, run]) =>
    run ? [{ name, run, costs: new Array<Cost>() }] : [],
  );
  for (let round = 0; round < rounds; round++) {
    for (const { run, costs } of entries) costs.push(await run());
  }
  return entries.map(({ name, costs }) => {
    const ratios = costs.map(({ ms }, round) => ms / (entries[0]?.costs[round]?.ms ?? NaN));
    const megabytes = median(costs.map((cost) => cost.megabytes ?? 0));
    const range = `${Math.min(...ratios).toFixed(2)}-${Math.max(...ratios).toFixed(2)}`;
    return [
      name,
      `${median(costs.map(({ ms }) => ms)).toFixed(0)} ms`,
      `${median(ratios).toFixed(2)} (${range})`,
      megabytes ? `${megabytes.toFixed(0)} MB` : '-',
    ];
  });
}
