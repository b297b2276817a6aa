import { describe, expect, test } from 'vitest';
import { isSilent } from '../../../lib/clients/nomad/nodes.ts';
import { hasEnded, hookAction, isSystemJobsTurn, needsDrain, tasksLeft } from '../../../lib/nodes/rules.ts';

const NOTICE = Date.UTC(2026, 2, 1);
const DEADLINE = NOTICE + 80_000;

const TASKS = {
  service: { job: 'service', isSystem: false, isStopping: false },
  stoppingService: { job: 'stoppingService', isSystem: false, isStopping: true },
  system: { job: 'system', isSystem: true, isStopping: false },
  stoppingSystem: { job: 'stoppingSystem', isSystem: true, isStopping: true },
};

const NODE = { isDraining: false, isDrained: false, drainMeta: {} };

const leaving = ({ kind = 'termination', allocations = [], ...node }: any) => ({
  steward: 'prod',
  node: { ...NODE, ...node },
  allocations,
  departure: { kind, instanceId: 'i-1', time: NOTICE },
  deadline: DEADLINE,
});

const sent = ({ by = 'prod', notice = NOTICE, deadline = DEADLINE } = {}) => ({
  drainMeta: {
    'nomad-steward': by,
    notice: new Date(notice).toISOString(),
    deadline: new Date(deadline).toISOString(),
  },
});

describe('N3: needsDrain', () => {
  const spot = { kind: 'spot-interruption', isDraining: true };
  const slower = { deadline: DEADLINE + 1 };
  const { service, stoppingService, system } = TASKS;

  test.for<[string, boolean, object]>([
    ['a node in service, though it is empty', true, {}],
    ["a person's running drain", false, spot],
    [
      "another manifest's drain that outlasts an interruption",
      false,
      { ...spot, ...sent({ ...slower, by: 'test' }) },
    ],
    ['our drain that outlasts an interruption', true, { ...spot, ...sent(slower) }],
    ['our drain that ends just in time for an interruption', false, { ...spot, ...sent() }],
    ["our drain that outlasts a termination's deadline", false, { isDraining: true, ...sent(slower) }],
    ['our drain for this departure, cancelled', false, sent()],
    ['our drain for a later departure, cancelled', false, sent({ notice: NOTICE + 1 })],
    ['our drain for an earlier departure, cancelled', true, sent({ notice: NOTICE - 1 })],
    ["another manifest's drain, cancelled", true, sent({ by: 'test' })],
    ['a drained node', false, { isDrained: true }],
    ['a drained node with a system job', false, { isDrained: true, allocations: [system] }],
    ['a drained node whose task is stopping', false, { isDrained: true, allocations: [stoppingService] }],
    ['a drained node that has a task again', true, { isDrained: true, allocations: [system, service] }],
  ])('%s: %s', ([, expected, facts]) => {
    expect(needsDrain(leaving(facts))).toBe(expected);
  });
});

describe('isSystemJobsTurn', () => {
  const spared = (more = {}) => ({ drainMeta: { ...sent().drainMeta, 'system-jobs': 'later', ...more } });
  const { stoppingService, system } = TASKS;

  test.for<[string, boolean, object]>([
    ['only system jobs are left', true, {}],
    ['the same, in a drain that Nomad has left open', true, { isDrained: false, isDraining: true }],
    ['a task is still stopping', false, { allocations: [system, stoppingService] }],
    ['nothing is left', false, { allocations: [] }],
    ['a person has cancelled the drain', false, { isDrained: false }],
    ['the second drain has been sent', false, spared({ 'system-jobs': 'stopped' })],
    ['they are ignored', false, spared({ 'system-jobs': 'ignored' })],
    ["the drain is another manifest's", false, spared({ 'nomad-steward': 'test' })],
  ])('%s: %s', ([, expected, facts]) => {
    const node = leaving({ isDrained: true, allocations: [system], ...spared(), ...facts });
    expect(isSystemJobsTurn(node)).toBe(expected);
  });
});

test.for<[boolean, string[]]>([
  [true, ['service', 'stoppingService', 'system', 'stoppingSystem']],
  [false, ['service', 'stoppingService', 'stoppingSystem']],
])('N1: tasksLeft, where a drain runs: %s', ([isDraining, jobs]) => {
  const left = tasksLeft(leaving({ isDraining, allocations: Object.values(TASKS) }));
  expect(left.map(({ job }) => job)).toEqual(jobs);
});

test.for<[object, string | undefined]>([
  [{}, undefined],
  [{ isLate: true }, undefined],
  [{ isDrained: true }, 'complete'],
  [{ isOver: true }, 'complete'],
  [{ startedLate: true, isLate: true }, 'extend'],
  [{ needsHeartbeats: true }, 'extend'],
  [{ needsHeartbeats: true, isLate: true }, undefined],
  [{ needsHeartbeats: true, isDrained: true }, 'complete'],
])('N1: hookAction for %o is %s', ([facts, action]) => {
  const waiting = {
    isDrained: false,
    isOver: false,
    isLate: false,
    needsHeartbeats: false,
    startedLate: false,
  };
  expect(hookAction({ ...waiting, ...facts })).toBe(action);
});

test.for([
  { wasTerminated: true, isInGroup: false, expected: true },
  { wasTerminated: true, isInGroup: true, expected: false },
  { wasTerminated: false, isInGroup: false, expected: false },
])('N2: hasEnded for %o', ({ expected, ...instance }) => {
  expect(hasEnded(instance)).toBe(expected);
});

test('N2: only a node that has stopped answering may be purged', () => {
  const statuses = ['initializing', 'ready', 'disconnected', 'down'];
  expect(statuses.filter((status) => isSilent({ status }))).toEqual(['disconnected', 'down']);
});
