import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { AutoScaling } from '../../lib/clients/aws/auto-scaling.ts';
import { clientSettings } from '../../lib/clients/aws/client-settings.ts';
import { publishEvents } from '../../lib/clients/aws/events.ts';
import { ParameterStore } from '../../lib/clients/aws/parameters.ts';
import { CURRENT, PENDING, PREVIOUS, SecretStore } from '../../lib/clients/aws/secrets.ts';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { AwsFault, startAws } from '../../sandbox/aws/stand-in.ts';
import { listenOnLoopback } from '../../sandbox/processes/ports.ts';
import { startMoto } from '../support/moto.ts';
import { hastyClock } from '../support/steward.ts';

const timing = () => ({ clock: hastyClock(), signal: AbortSignal.timeout(60_000) });
const revoked = (accessorId: string) =>
  ({
    type: 'Token Revoked',
    detail: { cluster: 'c', secretArn: 'arn', accessorId, reason: 'stray' },
  }) as const;

function sendEventsTo({ endpoint }) {
  vi.stubEnv('AWS_ENDPOINT_URL', endpoint);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe.each([
  ['the stand-in', startAws],
  ['moto', startMoto],
])('on %s', (_, start) => {
  let aws;
  let secrets: SecretStore;
  beforeAll(async () => {
    aws = await start();
    secrets = new SecretStore(timing(), { endpoint: aws.endpoint });
  });
  afterAll(async () => {
    secrets.close();
    await aws.stop();
  });

  async function withPending() {
    const name = randomUUID();
    await secrets.create(name, 'A test', 'first');
    const { arn, current } = (await secrets.describe(name))!;
    const version = randomUUID();
    await secrets.put({ arn, version, value: new Sensitive('second') }, PENDING);
    return { name, arn, first: current, version };
  }

  test('what is missing reads as nothing', async () => {
    const { arn } = await withPending();
    expect([
      await secrets.describe('none'),
      await secrets.read('none'),
      await secrets.read(arn, randomUUID()),
    ]).toEqual([undefined, undefined, undefined]);
  });

  test('creating a secret that exists leaves its value', async () => {
    const { name } = await withPending();
    await secrets.create(name, 'Again', 'other');
    expect((await secrets.read(name))?.value.reveal()).toBe('first');
  });

  test('a pending version is read by its id, and becomes current when the label moves', async () => {
    const { arn, first, version } = await withPending();
    expect(await secrets.describe(arn)).toMatchObject({
      current: first,
      pending: version,
      hasRotationFunction: false,
    });
    expect((await secrets.read(arn))?.value.reveal()).toBe('first');
    expect((await secrets.read(arn, version))?.value.reveal()).toBe('second');

    expect(await secrets.moveLabel(arn, CURRENT, { from: first, to: version })).toBe(true);
    const after = (await secrets.describe(arn))!;
    expect([after.current, after.pending, after.labels.get(PREVIOUS)]).toEqual([version, undefined, first]);
    expect((await secrets.read(arn))?.value.reveal()).toBe('second');
  });

  test('of two moves from one version the second loses, while a repeat of the first still wins', async () => {
    const { arn, first, version } = await withPending();
    const rival = randomUUID();
    await secrets.put({ arn, version: rival, value: new Sensitive('third') }, PENDING);
    const move = (to: string) => secrets.moveLabel(arn, CURRENT, { from: first, to });

    expect([await move(version), await move(rival), await move(version)]).toEqual([true, false, true]);
  });

  test('events go out in batches that EventBridge takes', async () => {
    sendEventsTo(aws);
    const events = Array.from({ length: 25 }, (_, index) => revoked(String(index)));
    await expect(publishEvents(timing(), 'default', 'prod', events)).resolves.toBeUndefined();
  });
});

describe('when AWS fails', () => {
  async function failing() {
    const aws = await startAws();
    onTestFinished(aws.stop);
    sendEventsTo(aws);
    return aws;
  }

  test.each([
    ['ThrottlingException', 400, 3],
    ['InternalServiceError', 500, 3],
    ['AccessDeniedException', 400, 1],
  ])('%s (%i) is tried %i times', async (type, status, tries) => {
    const aws = await failing();
    aws.intercept = () =>
      aws.calls.length < 3 ? Promise.reject(new AwsFault(type, type, status)) : undefined;
    await new SecretStore(timing()).describe('any').catch(() => undefined);

    expect(aws.calls).toHaveLength(tries);
  });

  test('a call that gets no answer ends at the deadline, also when it is not the first of its kind', async () => {
    const aws = await failing();
    const deadline = new AbortController();
    const secrets = new SecretStore({ clock: hastyClock(), signal: deadline.signal });
    await secrets.describe('any');
    aws.intercept = () => new Promise(() => deadline.abort());

    await expect(secrets.describe('any')).rejects.toMatchObject({ code: 'deadline' });
  });

  test('S3: a reply that never ends is given up, although its bytes keep coming', async () => {
    const server = createServer((_request, reply) => {
      const dripping = setInterval(() => reply.write(' '), 5);
      reply.on('close', () => clearInterval(dripping)).flushHeaders();
    });
    const endpoint = await listenOnLoopback(server);
    onTestFinished(() => server.close().closeAllConnections());
    const secrets = new SecretStore(timing(), { ...clientSettings(100), endpoint });

    await expect(secrets.read('any')).rejects.toMatchObject({ code: 'unreachable' });
  });

  test("Auto Scaling's denial is repeated while a new policy spreads", async () => {
    const aws = await failing();
    aws.intercept = () => aws.calls.length < 3 && Promise.reject(new AwsFault('AccessDenied', 'No.', 403));
    const scaling = new AutoScaling({ ...timing(), policySpreadsUntil: Date.now() + MINUTE });

    expect(await scaling.hasInstance('i-1')).toBe(false);
  });

  test('a write of a parameter beside another is a conflict, and is not sent again unread', async () => {
    const aws = await failing();
    aws.parameters.putParameter({ Name: 'p', Type: 'SecureString', Value: 'first' });
    aws.intercept = ({ action }) =>
      action === 'ssm:PutParameter' && Promise.reject(new AwsFault('TooManyUpdates'));

    const writing = new ParameterStore(timing()).overwrite('p', new Sensitive('second'));
    await expect(writing).rejects.toMatchObject({ code: 'conflict' });
    expect(aws.calls.filter(({ action }) => action === 'ssm:PutParameter')).toHaveLength(1);
  });

  test('a label on the oldest of 100 versions of a parameter is named, with the remedy', async () => {
    const aws = await failing();
    for (let count = 0; count < 100; count++)
      aws.parameters.putParameter({ Name: 'p', Type: 'SecureString', Value: 'old', Overwrite: true });
    aws.parameters.labelParameterVersion('p', 2, ['blue']);
    const write = () => new ParameterStore(timing()).overwrite('p', new Sensitive('new'));

    expect(await write()).toBe(101);
    await expect(write()).rejects.toThrow(/a label keeps the oldest.*unlabel-parameter-version/);
  });

  test("AWS's clock is read from a reply that is an error", async () => {
    const server = createServer((_request, reply) => {
      reply.writeHead(400, { date: new Date(Date.now() + HOUR).toUTCString() });
      reply.end(JSON.stringify({ __type: 'ResourceNotFoundException' }));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const { port }: any = server.address();
    const secrets = new SecretStore(timing(), { endpoint: `http://127.0.0.1:${port}` });
    onTestFinished(() => {
      secrets.close();
      server.close();
    });

    expect(await secrets.describe('none')).toBeUndefined();
    expect(Math.round((secrets.now() - Date.now()) / MINUTE)).toBe(60);
  });

  test('only the events that failed inside a 200 are sent again', async () => {
    const aws = await failing();
    aws.intercept = () =>
      aws.calls.length === 1 && {
        FailedEntryCount: 1,
        Entries: [{ EventId: 'a' }, { ErrorCode: 'InternalFailure' }],
      };
    await publishEvents(timing(), 'default', 'prod', [revoked('a'), revoked('b')]);

    expect(aws.events.map(({ Detail }) => Detail)).toMatchObject([{ steward: 'prod', accessorId: 'b' }]);
  });

  test('an event that is refused for good is an error', async () => {
    const aws = await failing();
    aws.intercept = () => ({
      FailedEntryCount: 1,
      Entries: [{ ErrorCode: 'NotAuthorizedForSourceException' }],
    });

    await expect(publishEvents(timing(), 'default', 'prod', [revoked('a')])).rejects.toThrow(
      /refused 1 events: NotAuthorized/,
    );
    expect(aws.calls).toHaveLength(1);
  });
});
