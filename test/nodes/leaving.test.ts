import { readFileSync } from 'node:fs';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../lib/core/clock.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { cliIn } from '../support/steward.ts';
import {
  addNode,
  api,
  aws,
  newSteward,
  nomad,
  spotWarning,
  terminated,
  toAws,
  tokenWith,
  toNomad,
  useCluster,
  writes,
  type TestNode,
} from './cluster.ts';
import { runStubbornJob, until } from './jobs.ts';

const CONTINUED = { result: 'CONTINUE', by: 'call' };
const NOWHERE = { address: 'http://127.0.0.1:1' };
const POLICY = readFileSync(packagePath('examples/policies/nodes.hcl'), 'utf8');

/** One node is drained by test after test. The other has died. */
let node: TestNode, dead: TestNode;

useCluster();
beforeAll(async () => {
  [node, dead] = await Promise.all([addNode('live'), addNode('dead')]);
  await dead.kill();
});
beforeEach(() => node.drain({ DrainSpec: null, MarkEligible: true }).then(() => undefined));

const forceDeadline = async () => Date.parse((await node.read()).DrainStrategy.ForceDeadline);
/** A drain's deadline is relative, so it is later by as long as the call took. */
const expectNear = (time: number, wanted: number) =>
  expect(Math.abs(time - wanted)).toBeLessThan(20 * SECOND);

describe('a termination', () => {
  test('N1: waits for a task that outlives its drain, on the narrow token', async () => {
    const steward = newSteward({ credential: undefined, nodeCredential: await tokenWith('narrow', POLICY) });
    await api('POST', '/v1/namespace/payments', { Name: 'payments' });
    const job = await node.run({ Type: 'system', Namespace: 'payments' });
    const { event, action } = steward.terminate(node.instanceId);

    expect(await steward.deliver([event])).toEqual([0]);
    await job.signalled();
    await node.reaches({ LastDrain: { Status: 'complete' } });
    expect(await steward.deliver([event])).toEqual([0]);
    expect(action.ending).toBeUndefined();
    expect(steward.logs.at(-1)).toContain(`still runs ${job.id}`);

    job.stop();
    await steward.finish(event);
    expect(action.ending).toEqual(CONTINUED);
    const about = { cluster: 'apps', nodeId: node.nodeId, nodeName: 'live', instanceId: 'i-live' };
    const deadline = new Date(Date.parse(event.time) + 10 * MINUTE).toISOString();
    expect(steward.published('Node Draining')).toEqual([{ ...about, reason: 'termination', deadline }]);
    expect(steward.published('Node Drained')).toEqual([about]);
    expect(await node.isKnown()).toBe(true);
  });

  test('does not wait for a drain that Nomad has lost track of, once the node is empty', async () => {
    const steward = newSteward();
    const job = await node.run({ Type: 'batch' });
    const { event, action } = steward.terminate(node.instanceId);
    await steward.deliver([event]);
    await job.remove();
    await job.signalled();
    job.stop();
    await steward.finish(event);
    expect([action.ending, (await node.read()).Drain]).toEqual([CONTINUED, true]);
  });

  test('does not wait for the system jobs that it ignores', async () => {
    const steward = newSteward({ nodes: { drain: { ignoreSystemJobs: true } } });
    const job = await node.run({ Type: 'system' });
    const { event, action } = steward.terminate(node.instanceId);
    await steward.finish(event);
    expect([action.ending, job.hasStopped(node.nodeId)]).toEqual([CONTINUED, false]);
  });

  test.each([
    ['any namespace', 'node { policy = "write" }', '*'],
    ['one namespace', `${POLICY}\nnamespace "default" { capabilities = ["host-volume-write"] }`, 'default'],
  ])(
    'N1: a token that cannot see the tasks of %s never takes that for their end',
    async (title, rules, hidden) => {
      const steward = newSteward({ nodeCredential: await tokenWith(title.replace(' ', '-'), rules) });
      const remedy = `Give it \`read-job\` in the namespace "${hidden}".`;
      expect((await steward.schedule()).failures).toMatchObject([
        { message: expect.stringContaining(remedy) },
      ]);

      await node.run({ Type: 'system' });
      const { event, action } = steward.terminate(node.instanceId);
      await steward.deliver([event]);
      await node.reaches({ LastDrain: { Status: 'complete' } });
      expect(await steward.deliver([event])).toEqual([0]);
      expect(action.ending).toBeUndefined();
      expect(steward.logs.at(-1)).toContain(remedy);
    },
  );

  test('N1: ends when its time is over, and says what still ran', async () => {
    const steward = newSteward();
    const job = await node.run({ Type: 'batch' });
    const { event, action } = steward.terminate(node.instanceId);
    await steward.deliver([event]);
    expect(await steward.deliver([event], 14 * MINUTE)).toEqual([0]);
    expect(action.ending).toBeUndefined();

    expect(await steward.deliver([event], 15 * MINUTE)).toEqual([]);
    expect(action.ending).toEqual(CONTINUED);
    expect(steward.published('Node Drain Failed')).toMatchObject([
      { instanceId: 'i-live', error: { code: 'not-drained', message: expect.stringContaining(job.id) } },
    ]);
  });

  test('N1: with Nomad down, it is delayed and not blocked', async () => {
    const steward = newSteward(NOWHERE);
    const { event, action } = steward.terminate(node.instanceId);
    expect(await steward.deliver([event])).toEqual([0]);
    expect([action.ending, steward.published('Node Drain Failed')]).toEqual([undefined, []]);

    expect(await steward.deliver([event], 15 * MINUTE)).toEqual([]);
    expect(action.ending).toEqual(CONTINUED);
    expect(steward.published('Node Drain Failed')).toMatchObject([
      { cluster: 'apps', error: { code: 'unreachable' } },
    ]);
  });

  test('a drain that starts after its deadline stops even a batch job at once', async () => {
    const steward = newSteward();
    const job = await node.run({ Type: 'batch' });
    await steward.deliver([steward.terminate(node.instanceId).event], 11 * MINUTE);
    await job.signalled();
    expect(await node.read()).toMatchObject({ SchedulingEligibility: 'ineligible' });
  });

  test('system jobs outlast a task that is still stopping at the deadline', async () => {
    const steward = newSteward();
    const [system, batch] = await Promise.all([node.run({ Type: 'system' }), node.run({ Type: 'batch' })]);
    const { event, action } = steward.terminate(node.instanceId);
    await steward.deliver([event], 11 * MINUTE);
    await batch.signalled();
    await node.reaches({ LastDrain: { Status: 'complete' } });
    expect(await steward.deliver([event], 11 * MINUTE)).toEqual([0]);
    expect(await api('GET', `/v1/job/${system.id}/allocations`)).toMatchObject([
      { DesiredStatus: 'run', DesiredTransition: { Migrate: null } },
    ]);

    batch.stop();
    await until(async () => {
      await steward.deliver([event]);
      expect(system.wasSignalled(node.nodeId)).toBe(true);
    });
    expect(action.ending).toBeUndefined();
    system.stop();
    await steward.finish(event);
    expect([action.ending, writes().length, steward.published('Node Draining').length]).toEqual([
      CONTINUED,
      2,
      1,
    ]);
  });

  test('a deadline that no hook can hold is kept open by heartbeats', async () => {
    const steward = newSteward({ nodes: { drain: { deadline: '6h' } } });
    await node.run({ Type: 'batch' });
    const { event, action } = steward.terminate(node.instanceId);
    for (let hours = 0; hours < 6; hours++) {
      await steward.deliver([event], hours * HOUR);
      aws.autoScaling.passTime(3600);
    }
    expect(action.ending).toBeUndefined();
  });

  test('S2: does not wait for another cluster that is down', async () => {
    const steward = newSteward({}, { edge: NOWHERE });
    const { event, action } = steward.terminate(node.instanceId);
    await steward.finish(event);
    expect(action.ending).toEqual(CONTINUED);
  });

  test("N2: an instance that is no node is let go at once, and another's hook is left alone", async () => {
    const steward = newSteward();
    const { event, action } = steward.terminate('i-"stranger" or Name != "');
    const foreign = newSteward().terminate(node.instanceId);
    expect(
      await steward.deliver([event, foreign.event, spotWarning('i-other'), terminated('i-other')]),
    ).toEqual([]);
    expect([action.ending, foreign.action.ending, writes()]).toEqual([CONTINUED, undefined, []]);
  });

  test('an event that cannot be read is reported, and holds up no other', async () => {
    const steward = newSteward();
    const { event, action } = steward.terminate('i-stranger');
    expect(await steward.deliver(['not JSON', { ...event, detail: {} }, event])).toEqual([]);
    expect(action.ending).toEqual(CONTINUED);
    expect(steward.published('Node Drain Failed').map(({ error }) => error.code)).toEqual([
      'invalid-event',
      'invalid-event',
    ]);
  });
});

describe('a drain', () => {
  test('N3: is not restarted by a repeated event, even once a person has cancelled it', async () => {
    const steward = newSteward();
    await node.run({ Type: 'batch' });
    const { event } = steward.terminate(node.instanceId);
    expect(await steward.deliver([event, event])).toEqual([0, 1]);
    const deadline = await forceDeadline();
    expectNear(deadline, Date.parse(event.time) + 10 * MINUTE);

    await steward.deliver([event], 5 * MINUTE);
    await steward.schedule();
    expect(await forceDeadline()).toBe(deadline);
    await node.drain({ DrainSpec: null, MarkEligible: true });
    expect(await steward.deliver([event])).toEqual([0]);
    expect(writes()).toHaveLength(1);
  });

  test('N3: that a person began is left as it is, while it lasts and after', async () => {
    const steward = newSteward();
    await node.run({ Type: 'system' });
    const job = await node.run({ Type: 'batch' });
    await node.drain({
      DrainSpec: { Deadline: HOUR * 1e6, IgnoreSystemJobs: true },
      Meta: { message: 'Mine' },
    });
    const { event, action } = steward.terminate(node.instanceId);
    expect(await steward.deliver([event, spotWarning(node.instanceId)])).toEqual([0, 1]);

    job.stop();
    await steward.finish(event);
    expect([action.ending, writes()]).toEqual([CONTINUED, []]);
  });

  test('N3: is not started by an old event, for an instance that has come back', async () => {
    const steward = newSteward();
    await steward.deliver([steward.terminate(node.instanceId).event, spotWarning(node.instanceId)], HOUR);
    expect(writes()).toEqual([]);
  });

  test('is started again when an instance that came back leaves once more', async () => {
    const steward = newSteward();
    const { event } = steward.terminate(node.instanceId);
    await steward.finish({ ...event, time: new Date(Date.now() - 2 * MINUTE).toISOString() });
    await node.drain({ DrainSpec: null, MarkEligible: true });
    await steward.deliver([steward.terminate(node.instanceId).event]);
    expect(writes()).toHaveLength(2);
  });

  test('fits the two minutes of a Spot warning, whichever event comes first', async () => {
    const steward = newSteward();
    await node.run({ Type: 'batch' });
    const { event } = steward.terminate(node.instanceId);
    const warning = spotWarning(node.instanceId);
    for (const one of [event, warning, event, warning]) expect(await steward.deliver([one])).toEqual([0]);
    expectNear(await forceDeadline(), Date.parse(warning.time) + 80 * SECOND);
    expect(steward.published('Node Draining').map(({ reason }) => reason)).toEqual([
      'termination',
      'spot-interruption',
    ]);
    expect(await steward.deliver([warning], 2 * MINUTE)).toEqual([]);
  });

  test('whose event was lost is made up for by the schedule, but not by a dry run', async () => {
    const steward = newSteward();
    const { action } = steward.terminate(node.instanceId);
    expect((await steward.schedule({ dryRun: true })).changes).toMatchObject([{ action: 'drain' }]);
    expect(writes()).toEqual([]);

    // The activity began five minutes before the hook, and the hook's timeout has run for ten.
    aws.autoScaling.passTime(600);
    await steward.schedule();
    expectNear(Date.parse(steward.published('Node Draining')[0].deadline), Date.now() + 10 * MINUTE);
    expect(action.secondsLeft).toBe(17 * 60);
    await node.reaches({ LastDrain: { Status: 'complete', Meta: { 'nomad-steward': steward.name } } });
    await until(async () =>
      expect((await steward.schedule({ dryRun: true })).changes).toMatchObject([{ action: 'continue' }]),
    );
    expect(action.ending).toBeUndefined();
    await steward.schedule();
    expect(action.ending).toEqual(CONTINUED);
  });
});

describe('a purge', () => {
  beforeAll(() => dead.reaches({ Status: 'down' }));

  /** The group's record of a termination, with no event sent. */
  const record = (AutoScalingGroupName: string, Description: string, StatusCode = 'Successful') =>
    aws.autoScaling.activities.unshift({
      AutoScalingGroupName,
      Description,
      StatusCode,
      StartTime: new Date(),
    });

  test('N2: spares a node that is not down, whatever is said of its instance', async () => {
    const steward = newSteward();
    aws.autoScaling.instances.delete(node.instanceId);
    record(steward.name, `Terminating EC2 instance: ${node.instanceId}`);
    expect(await steward.deliver([terminated(node.instanceId)])).toEqual([0]);
    expect(await steward.deliver([terminated(node.instanceId)], 16 * MINUTE)).toEqual([]);
    await steward.schedule();
    expect(writes()).toEqual([]);
  });

  test('N2: spares a node that is down, while its instance may come back', async () => {
    const steward = newSteward();
    const stopped = {
      'detail-type': 'EC2 Instance State-change Notification',
      detail: { 'instance-id': dead.instanceId, state: 'stopped' },
    };
    expect(
      await steward.deliver([stopped, terminated(dead.instanceId, { Destination: 'WarmPool' })]),
    ).toEqual([]);
    record(steward.name, `Detaching EC2 instance: ${dead.instanceId}`);
    record(steward.name, `Terminating EC2 instance: ${dead.instanceId}`, 'Failed');
    record(steward.name, 'Terminating EC2 instance: i-other');
    await steward.schedule();

    record(steward.name, `Terminating EC2 instance: ${dead.instanceId}`);
    aws.autoScaling.instances.set(dead.instanceId, steward.name);
    await steward.schedule();
    aws.autoScaling.instances.delete(dead.instanceId);
    expect(writes()).toEqual([]);
  });

  test('N2: does not follow from a hook, which a node that is down soon leaves', async () => {
    const steward = newSteward();
    const { event, action } = steward.terminate(dead.instanceId);
    await steward.finish(event);
    expect([action.ending, await dead.isKnown()]).toEqual([CONTINUED, true]);
  });

  test('can be turned off', async () => {
    const steward = newSteward({ nodes: { purge: false } });
    record(steward.name, `Terminating EC2 instance: ${dead.instanceId}`);
    expect(await steward.deliver([terminated(dead.instanceId)])).toEqual([]);
    await steward.schedule();
    expect(writes()).toEqual([]);
  });

  test('whose event was lost is made up for by the schedule, from any page of the history', async () => {
    const steward = newSteward();
    record(steward.name, `Terminating EC2 instance: ${dead.instanceId}`);
    for (let count = 0; count < 150; count++)
      record(steward.name, `Launching a new EC2 instance: i-${count}`);
    const changes = [{ action: 'purge', nodeId: dead.nodeId }];
    expect(await steward.schedule({ dryRun: true })).toMatchObject({ changes, failures: [] });
    expect(await dead.isKnown()).toBe(true);

    expect(await steward.schedule()).toMatchObject({ changes, failures: [] });
    expect([await dead.isKnown(), await node.isKnown()]).toEqual([false, true]);
    expect(steward.published('Node Purged')).toMatchObject([{ instanceId: 'i-dead' }]);
  });
});

describe('N4: before any instance ends, the schedule fails', () => {
  test('for a group that has lost its hook, and gives the command that puts it back', async () => {
    const steward = newSteward();
    expect((await steward.schedule()).failures).toEqual([]);
    aws.autoScaling.dropHooks(steward.name);
    const command = `--auto-scaling-group-name ${steward.name} --lifecycle-hook-name steward-${steward.name}-drain`;
    expect((await steward.schedule()).failures).toMatchObject([
      { code: 'no-hook', message: expect.stringContaining(command) },
    ]);
  });

  test.for(['${attr.unique.platform.aws.instance-id}', '${attr.unique.hostname}'])(
    'as does `status --all`, for a ready node with no instance id in %s',
    async (instanceIdAttribute) => {
      const failures = [{ code: 'no-instance-id', message: expect.stringContaining('undrained: live (') }];
      const steward = newSteward({ instanceIdAttribute });
      expect(await steward.schedule()).toMatchObject({ failures });
      const { stdout } = await cliIn({ 'steward.yaml': steward.manifest }, aws.env)(
        'status',
        '--all',
        '--json',
      );
      expect(JSON.parse(stdout)).toMatchObject({ healthy: false, failures });

      const nodes = { poolsOutsideEc2: ['default'] };
      expect((await newSteward({ instanceIdAttribute, nodes }).schedule()).failures).toEqual([]);
    },
  );
});

test('N2: a disconnected node does not hold its hook, and is purged once its instance has terminated', async () => {
  const steward = newSteward();
  const patient = await addNode('patient');
  const job = await runStubbornJob(nomad, [patient.nodeId], {
    group: { Disconnect: { LostAfter: 6 * HOUR * 1e6 } },
  });
  await patient.kill();
  await patient.reaches({ Status: 'disconnected' });
  aws.autoScaling.instances.set(patient.instanceId, steward.name);
  await steward.schedule();
  expect(writes()).toEqual([]);

  const { event, action } = steward.terminate(patient.instanceId);
  await steward.finish(event);
  expect([action.ending, steward.published('Node Drain Failed')]).toEqual([CONTINUED, []]);
  await until(() => expect(aws.autoScaling.instances.has(patient.instanceId)).toBe(false));
  expect((await steward.schedule()).changes).toMatchObject([{ action: 'purge', nodeId: patient.nodeId }]);
  expect(await patient.isKnown()).toBe(false);
  job.letStop(patient.nodeId);
});

// Last, since it ends the node.
test('N1, N2, N3: a node leaves in good order, with each call failing in turn', async () => {
  const steward = newSteward();
  const job = await node.run();
  const { event, action } = steward.terminate(node.instanceId);
  const failed = new Set<string>();

  /** Cuts the line before each call in turn, and at last loses the reply to the write. */
  async function deliverBadly(message: unknown, expectUnharmed: () => unknown) {
    for (let working = 0, hasCut = true; hasCut; working++) {
      let made = 0;
      let hasWritten = false;
      hasCut = false;
      toNomad.onCall = toAws.onCall = ({ method, path, target, body }) => {
        const name =
          target ?? /Action=(\w+)/.exec(body)?.[1] ?? path.split('?')[0]!.replace(node.nodeId, 'ID');
        if (made++ < working) {
          if (method === 'GET' || target || hasWritten) return 'pass';
          hasWritten = true;
          return 'lose';
        }
        // The repeat of a write whose reply was lost.
        if (hasWritten) return 'pass';
        hasCut = true;
        failed.add(name);
        return 'drop';
      };
      const again = await steward.deliver([message]);
      if (!hasCut) return again;
      expect(again).toEqual([0]);
      await expectUnharmed();
    }
    return undefined;
  }
  const expectWaiting = () => expect(action.ending).toBeUndefined();

  expect(await deliverBadly(event, expectWaiting)).toEqual([0]);
  await job.signalled();
  expect(await deliverBadly(event, expectWaiting)).toEqual([0]);
  job.stop();
  await node.reaches({ LastDrain: { Status: 'complete' } });
  await until(async () =>
    expect(await api('GET', `/v1/job/${job.id}/allocations`)).toMatchObject([{ ClientStatus: 'complete' }]),
  );
  expect(await deliverBadly(event, expectWaiting)).toEqual([]);
  expect(action.ending).toEqual(CONTINUED);

  await node.kill();
  await node.reaches({ Status: 'down' });
  const expectKnown = async () => expect(await node.isKnown()).toBe(true);
  expect(await deliverBadly(terminated(node.instanceId), expectKnown)).toEqual([]);
  expect(await node.isKnown()).toBe(false);

  expect(
    ['Node Draining', 'Node Purged', 'Node Drain Failed'].map((type) => steward.published(type).length),
  ).toEqual([1, 1, 0]);
  expect([...failed].toSorted()).toEqual([
    '/v1/job/nomad-steward/allocations',
    '/v1/namespaces',
    '/v1/node/ID/allocations',
    '/v1/node/ID/drain',
    '/v1/node/ID/purge',
    '/v1/nodes',
    'CompleteLifecycleAction',
    'secretsmanager.GetSecretValue',
  ]);
});
