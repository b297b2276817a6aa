import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';

export interface RunningProcess {
  readonly pid: number;
  readonly parent: number;
  /** Tells this process from a later one that is given the same id. */
  readonly started: string;
}

/** Those of `roots` that still run, and all that descend from them. */
export function processTree(roots: readonly RunningProcess[]): RunningProcess[] {
  const running = runningProcesses();
  const tree = new Set(
    running.filter(({ pid, started }) => roots.some((root) => root.pid === pid && root.started === started)),
  );
  for (const { pid } of tree) {
    for (const child of running.filter(({ parent }) => parent === pid)) tree.add(child);
  }
  return [...tree];
}

/** Nomad's executors and tasks leave its process group on purpose, so each is killed by its own id. */
export function killTree(roots: readonly RunningProcess[]): void {
  // Frozen first, and looked at again, so that none can start a child that we miss.
  const frozen = processTree(roots);
  for (const { pid } of frozen) signal(pid, 'SIGSTOP');
  for (const { pid } of processTree(frozen)) signal(pid, 'SIGKILL');
}

export function runningProcesses(): RunningProcess[] {
  // Slim Linux images have no ps, and macOS has no /proc.
  return existsSync('/proc/self/stat') ? readdirSync('/proc').flatMap(readStat) : askPs();
}

function readStat(entry: string): RunningProcess[] {
  if (!/^\d+$/.test(entry)) return [];
  try {
    const stat = readFileSync(`/proc/${entry}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return fields[0] === 'Z'
      ? []
      : [{ pid: Number(entry), parent: Number(fields[1]), started: fields[19] ?? '' }];
  } catch {
    return []; // It ended meanwhile.
  }
}

function askPs(): RunningProcess[] {
  const { stdout } = spawnSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'lstart='], {
    encoding: 'utf8',
  });
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(.+)$/gm)].map(([, pid, parent, started = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    started,
  }));
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It ended meanwhile.
  }
}
