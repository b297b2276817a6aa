import { randomUUID } from 'node:crypto';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import type { Nomad } from '../../sandbox/agents/nomad.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';

/** A node is seen to be down in half the usual time. */
export const QUICK_TO_NOTICE = 'server { min_heartbeat_ttl = "1s" }';

export const until = <T>(check: () => T | Promise<T>, interval = 200) =>
  vi.waitFor(check, { timeout: 100_000, interval });

const folder = scratchFolder('tasks').path;

/** Notes its signal and ignores it. It stops once a file tells it to. */
const SCRIPT = `trap 'touch "$0.signalled"' INT; touch "$0.started"
  until [ -e "$0.may-stop" ]; do sleep 0.3; done; touch "$0.stopped"`;

/** Runs a job whose task stops only when the test lets it, and returns once the task runs on each of `nodeIds`. */
export async function runStubbornJob(nomad: Nomad, nodeIds: string[], { group = {}, ...job }: any = {}) {
  const { ID = randomUUID(), Namespace = 'default' } = job;
  const fileOf = (nodeId: string) => join(folder, `${ID}.${nodeId}`);
  const has = (nodeId: string, mark: string) => existsSync(`${fileOf(nodeId)}.${mark}`);
  const task = {
    Name: 'task',
    Driver: 'raw_exec',
    Config: { command: 'sh', args: ['-c', SCRIPT, fileOf('${node.unique.id}')] },
    KillTimeout: 300e9,
    Resources: { CPU: 10, MemoryMB: 16 },
  };
  const Constraints = [{ LTarget: '${node.unique.id}', Operand: 'regexp', RTarget: nodeIds.join('|') }];
  await nomad.api('PUT', '/v1/jobs', {
    Job: { ID, Constraints, TaskGroups: [{ Name: 'group', Tasks: [task], ...group }], ...job },
  });
  const runsOn = (nodeId: string) =>
    until(async () => {
      const allocations: any = await nomad.api('GET', `/v1/job/${ID}/allocations?namespace=${Namespace}`);
      expect(allocations).toContainEqual(
        expect.objectContaining({ NodeID: nodeId, ClientStatus: 'running' }),
      );
      expect(has(nodeId, 'started')).toBe(true);
    });
  await Promise.all(nodeIds.map(runsOn));
  return {
    id: ID,
    runsOn,
    isSignalled: (nodeId: string) => until(() => expect(has(nodeId, 'signalled')).toBe(true)),
    wasSignalled: (nodeId: string) => has(nodeId, 'signalled'),
    holdAgain: (nodeId: string) => rmSync(`${fileOf(nodeId)}.may-stop`),
    hasStopped: (nodeId: string) => has(nodeId, 'stopped'),
    letStop: (nodeId: string) => writeFileSync(`${fileOf(nodeId)}.may-stop`, ''),
    remove: () => nomad.api('DELETE', `/v1/job/${ID}?namespace=${Namespace}&purge=true`),
  };
}

/** Lets such a task outlast a slow machine. */
export const PATIENT_CLIENT = 'client { max_kill_timeout = "300s" }';
