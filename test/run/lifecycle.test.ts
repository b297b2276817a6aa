import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { withRun } from '../../cli/run/command-run.ts';
import { startAws, type Aws } from '../../sandbox/aws/stand-in.ts';
import { deployFunction } from '../../sandbox/deployment.ts';

const manifest = { name: 'prod', clusters: { apps: { type: 'nomad', address: 'http://127.0.0.1:1' } } };
const broken = new Error('The work broke');

let aws: Aws;
beforeEach(async () => {
  aws = await startAws();
  for (const [name, value] of Object.entries({ ...aws.env, STEWARD_EVENT_BUS: 'default' }))
    vi.stubEnv(name, value);
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await aws.stop();
});

const command = ({ throws }) =>
  withRun(manifest, async (run) => {
    run.publish({ type: 'ACL Changed', detail: { cluster: 'apps', startedBy: 'person', changes: [] } });
    if (throws) throw broken;
  });

test('a command that throws still publishes its events', async () => {
  await expect(command({ throws: true })).rejects.toBe(broken);
  expect(aws.events.map(({ DetailType }) => DetailType)).toEqual(['ACL Changed']);
});

test("events that cannot be published fail a command, and never hide the command's own error", async () => {
  aws.intercept = () => ({ FailedEntryCount: 1, Entries: [{ ErrorCode: 'NotAuthorized' }] });
  await expect(command({ throws: false })).rejects.toThrow('NotAuthorized');
  await expect(command({ throws: true })).rejects.toBe(broken);
});

test("only an error that Steward did not expect leaves its stack in a handler's log", async () => {
  const sync = deployFunction(aws, manifest, 'sync-acl');
  await expect(sync.invoke({ dryrun: true })).rejects.toThrow('not valid');
  const sweep = deployFunction(aws, manifest, 'sweep-tokens', { environment: { STEWARD_ADDRESSES: '{' } });
  await expect(sweep.invoke({})).rejects.toThrow('JSON');

  const stack = /did not expect.*SyntaxError.* at /;
  await vi.waitFor(() => expect(sweep.logs.join('\n')).toMatch(stack));
  expect(sync.logs.join('\n')).not.toContain('did not expect');
});
