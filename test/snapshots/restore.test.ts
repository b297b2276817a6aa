import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DAY, HOUR } from '../../lib/core/clock.ts';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { TYPES } from '../tokens/products.ts';
import { BUCKET } from './estate.ts';
import { isRestore, ON_CALL, startCluster, startRestorable } from './restoring.ts';

const reader = { policies: ['reader'] };
const FINISHED = { finished: true, failures: [] };
const isWrite = ({ method }) => method !== 'GET';

describe.each(TYPES)('on %s', (type) => {
  test('B2: a running cluster goes back, keeps the tokens that worked, and can go forth again', async () => {
    const cluster = await startCluster(type);
    const tokens = { ci: reader, calm: reader, graceful: reader, erased: reader };
    const estate = await startRestorable(cluster, { tokens, access: ON_CALL });
    await estate.rotate();
    await cluster.write('key', 'saved');
    const [kept, deleted, retired] = await Promise.all(
      ['kept', 'deleted', 'retired'].map(cluster.mintByHand),
    );
    const [loggedIn, loggedOut] = [await estate.issue(), await estate.issue()];
    const { id } = await estate.save();

    const revoked = [...(await estate.revoke('ci', 'credential')), loggedOut.SecretID, retired.SecretID];
    const working = [estate.stored('calm'), estate.stored('graceful')].map(({ secret_id }) => secret_id);
    await estate.rotate('graceful');
    for (const { AccessorID } of [deleted, loggedOut]) await cluster.remove(AccessorID);
    revoked.push(estate.stored('erased').secret_id);
    await cluster.remove(estate.stored('erased').accessor_id);
    const steward = estate.cli();
    expect(await steward('retire', 'c', retired.AccessorID, '--yes')).toMatchObject({ status: 0 });
    await cluster.mintByHand('too young');
    await cluster.write('key', 'later');

    expect(await steward('snapshot', 'restore', 'c')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('pass --yes'),
    });
    expect(await cluster.read('key')).toBe('later');
    const { status, stdout, stderr } = await steward('snapshot', 'restore', 'c', '--yes', '--json');
    const summary = JSON.parse(stdout);
    expect({ status, ...summary }).toMatchObject({ status: 0, snapshot: id, revivedForCertain: true });
    expect(stderr).toContain('1 hand-made token: too young');
    expect(stderr.includes('1 variable: key')).toBe(type === 'nomad');
    expect(summary.revived).toMatchObject([{ accessorId: deleted.AccessorID, class: 'hand-made' }]);
    expect(await cluster.read('key')).toBe('saved');
    for (const secret of revoked) expect(await cluster.works(secret)).toBe(false);
    const current = Object.keys(tokens).map((key) => estate.stored(key).secret_id);
    for (const secret of [...working, ...current, kept.SecretID, loggedIn.SecretID])
      expect(await cluster.works(secret)).toBe(true);
    expect(await steward('status', '--all')).toMatchObject({ status: 0 });

    expect(await estate.restore({ id: summary.replaced })).toMatchObject(FINISHED);
    expect(await cluster.read('key')).toBe('later');
  });

  test('servers that somebody has bootstrapped take a token from the shell, and are saved first', async () => {
    const cluster = await startCluster(type);
    const estate = await startRestorable(cluster);
    await estate.rotate();
    await cluster.write('key', 'saved');
    await estate.save();
    const exported = new Sensitive(await cluster.rebuild({ bootstrap: true }));

    await expect(estate.restore()).rejects.toThrow(/bootstrapped by someone else.*run the restore again/);
    expect(await estate.restore({ exported })).toMatchObject({ ...FINISHED, replaced: expect.any(String) });
    expect(await cluster.read('key')).toBe('saved');
    expect(await cluster.works(estate.stored().secret_id)).toBe(true);
  });
});

test('R7: nothing is sent unless the snapshot is whole, and is of this cluster', async () => {
  const cluster = await startCluster('consul');
  const estate = await startRestorable(cluster);
  await estate.rotate();
  const other = await estate.save();
  await cluster.write('key', 'saved');
  const { key: Key } = await estate.save();
  const { declared, toCluster, aws } = estate;
  const whole = aws.s3.getObject({ Bucket: BUCKET, Key });
  toCluster.reset();

  for (const Body of [whole.subarray(0, -9), aws.s3.getObject({ Bucket: BUCKET, Key: other.key })]) {
    aws.s3.putObject({ Bucket: BUCKET, Key, Body });
    await expect(estate.restore()).rejects.toMatchObject({ code: 'broken-snapshot' });
  }
  aws.s3.putObject({ Bucket: BUCKET, Key, Body: whole });
  estate.bucket.blocksPublicAccess = false;
  await expect(estate.restore()).rejects.toMatchObject({ code: 'public-bucket' });
  estate.bucket.blocksPublicAccess = true;
  expect(toCluster.calls.filter(isWrite)).toEqual([]);

  toCluster.reset();
  declared.type = 'nomad';
  await expect(estate.restore({ moved: true })).rejects.toThrow('a snapshot of consul');
  declared.type = 'consul';
  declared.address = toCluster.address.replace('127.0.0.1', 'localhost');
  await expect(estate.restore()).rejects.toThrow(/where c is not.*--moved/);
  const CONSUL_HTTP_ADDR = declared.address;
  delete declared.address;
  const fromShell = await estate.cli({ CONSUL_HTTP_ADDR })('snapshot', 'restore', 'c', '--yes', '--moved');
  expect(fromShell).toMatchObject({ status: 1, stderr: expect.stringContaining('Correct CONSUL_HTTP_ADDR') });
  expect(toCluster.calls).toEqual([]);

  await estate.cli({ CONSUL_HTTP_ADDR: toCluster.address })('rotate', 'c/ci');
  await cluster.rebuild();
  declared.address = cluster.servers().address;
  expect(await estate.restore({ moved: true })).toMatchObject(FINISHED);
  expect(await cluster.works(estate.stored().secret_id)).toBe(true);
  expect(estate.stored().address).toBe(declared.address);
});

test('B2: Ctrl-C stops a restore before the snapshot is sent, and not after', async () => {
  const cluster = await startCluster('consul');
  const estate = await startRestorable(cluster);
  await estate.rotate();
  const { id } = await estate.save();
  const [leaked] = await estate.revoke('ci');
  async function interruptedAt(isChosen) {
    let running;
    estate.toCluster.onCall = (call) => {
      if (isChosen(call)) running.stop();
      return 'pass';
    };
    return estate.restore({ id, onRun: (run) => (running = run) });
  }

  const isSave = ({ method, path }) => method === 'GET' && path.includes('/snapshot');
  await expect(interruptedAt(isSave)).rejects.toMatchObject({ code: 'interrupted' });
  expect(estate.toCluster.calls.filter(isRestore)).toEqual([]);

  expect(await interruptedAt(isRestore)).toMatchObject(FINISHED);
  expect(await cluster.works(leaked)).toBe(false);
  expect(await cluster.works(estate.stored().secret_id)).toBe(true);
});

test('B2: a restore that another has overtaken sends nothing, and does not advise `init`', async () => {
  const cluster = await startCluster('consul');
  const estate = await startRestorable(cluster);
  await estate.rotate();
  const { id } = await estate.save();

  /** Holds the first such call of one restore for all of another. */
  async function overtakenAt(proxy, isChosen): Promise<string> {
    estate.resetProxies();
    let rival;
    proxy.onCall = async (call) => {
      if (!isChosen(call)) return 'pass';
      proxy.onCall = () => 'pass';
      rival = await estate.restore({ id });
      return 'pass';
    };
    const steward = estate.cli({ AWS_ENDPOINT_URL: estate.toAws.address });
    const { status, stderr } = await steward('snapshot', 'restore', 'c', id, '--yes');
    expect(status).toBe(1);
    expect(rival).toMatchObject(FINISHED);
    expect(estate.toCluster.calls.filter(isRestore)).toHaveLength(1);
    expect(await estate.live('credential')).toEqual([estate.stored('credential').accessor_id]);
    expect(stderr).not.toContain('steward init');
    return stderr;
  }

  const readsRecord = ({ method, path }) => method === 'GET' && path.includes('restore.json');
  for (const turn of [2, 3]) {
    // Its plan reads the record first. It looks again before it mints, and before it sends.
    let listings = 0;
    const isTurn = (call) => readsRecord(call) && call.path.includes('versions') && ++listings === turn;
    expect(await overtakenAt(estate.toAws, isTurn)).toMatch(/Another restore of c has gone ahead/);
  }
  const listsTokens = ({ path }) => path.startsWith('/v1/acl/tokens');
  for (const isChosen of [listsTokens, isWrite])
    expect(await overtakenAt(estate.toCluster, isChosen)).toMatch(/403.*Another restore may have replaced/);
});

test("R3: a token in the shell does not lead a restore into another manifest's cluster", async () => {
  const cluster = await startCluster('consul');
  const estate = await startRestorable(cluster);
  await estate.save();
  const token = await cluster.rebuild({ bootstrap: true });
  await startRestorable({ ...cluster, agent: { ...cluster.agent, token } });

  await expect(estate.restore({ exported: new Sensitive(token) })).rejects.toThrow('none of this one');
});

test('B2: a snapshot whose credential could not get back in is not sent', async () => {
  const cluster = await startCluster('nomad');
  const estate = await startRestorable(cluster, { tokens: {} });
  const Rules = 'operator { capabilities = ["snapshot-save"] }';
  await cluster.api('POST', '/v1/acl/policy/saver', { Name: 'saver', Rules });
  const own = estate.stored('credential').secret_id;
  const actAs = (SecretString: string) =>
    estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf('credential'), SecretString });

  for (const [token, flaw] of [
    [{ Type: 'management', ExpirationTTL: '2h' }, 'works only until'],
    [{ Type: 'client', Policies: ['saver'] }, 'is not a management token'],
  ] as const) {
    actAs((await cluster.api('POST', '/v1/acl/token', token)).SecretID);
    await estate.save();
    actAs(own);
    estate.toCluster.reset();
    await expect(estate.restore({ ahead: 1.5 * HOUR })).rejects.toThrow(flaw);
    expect(estate.toCluster.calls.filter(isWrite)).toEqual([]);
  }
});

test('a second run goes on with the same snapshot, and rolls back only if it is told to', async () => {
  const cluster = await startCluster('consul');
  const estate = await startRestorable(cluster);
  await estate.rotate();
  await cluster.write('key', 'saved');
  const { id } = await estate.save();
  estate.declared.tokens.broken = { policies: ['lacking'], secretName: 'broken' };
  estate.aws.secrets.createSecret({ Name: 'broken', SecretString: '{}' });
  expect(await estate.restore()).toMatchObject({ finished: false, sent: true });
  await cluster.write('key', 'since');
  await estate.save('scheduled');

  await expect(estate.restore({ ahead: DAY })).rejects.toMatchObject({ code: 'ambiguous' });
  const second = await estate.cli()('snapshot', 'restore', 'c', '--yes');
  expect(second).toMatchObject({
    status: 1,
    stdout: expect.stringContaining(`An earlier run restored ${id}`),
  });
  expect(await cluster.read('key')).toBe('since');

  delete estate.declared.tokens.broken;
  const [leaked] = await estate.revoke('ci');
  expect(await estate.restore({ again: true })).toMatchObject({ ...FINISHED, snapshot: id, sent: true });
  expect(await cluster.read('key')).toBe('saved');
  expect(await cluster.works(leaked!)).toBe(false);
  expect((await estate.list())[0]).toMatchObject({ reason: 'after-restore' });
});

test('D1: no function can make a volume anew that is younger than the snapshot', async () => {
  const cluster = await startCluster('nomad', { clients: 1 });
  const estate = await startRestorable(cluster, { tokens: {} });
  await estate.save();
  estate.declared.volumes = { db: { pluginId: 'mkdir' } };
  const provisioner = estate.deploy('provision-volumes');
  await provisioner.invoke({});
  const steward = estate.cli();
  const isHeld = async () => {
    const stopped = await steward('snapshot', 'restore', 'c', '--yes', '--again');
    expect(stopped).toMatchObject({ status: 1, stderr: expect.stringContaining('lacks these volumes: db.') });
    await expect(provisioner.invoke({})).rejects.toThrow();
    expect(await cluster.api('GET', '/v1/volumes?type=host')).toEqual([]);
    return stopped.stdout;
  };
  expect(await isHeld()).toMatch(/1 host volume: db \(.*host_volumes/);

  // The credential that works in the snapshot is current again, as if it had never been rotated.
  const Key = estate.bucket.versions.findLast((one) => /manual.*json$/.test(one.Key))!.Key;
  const { secret_id } = JSON.parse(estate.aws.s3.getObject({ Bucket: BUCKET, Key }).toString());
  estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf('credential'), SecretString: secret_id });
  await cluster.rebuild();
  await isHeld();

  estate.toCluster.reset();
  await estate.restore({ acceptEmpty: ['db'] });
  expect(estate.toCluster.calls.filter(isRestore)).toEqual([]);
  expect(await cluster.manages(estate.stored('credential').secret_id)).toBe(true);
});

test('a restore that opens bootstrap again fails, until the file of the reset is gone', async () => {
  const folder = scratchFolder('server');
  onTestFinished(folder.remove);
  const cluster = await startCluster('nomad', { config: `server { data_dir = "${folder.path}" }` });
  const estate = await startRestorable(cluster, { tokens: {} });
  await estate.save();
  const reset = join(folder.path, 'acl-bootstrap-reset');
  const refusal = await cluster.api('POST', '/v1/acl/bootstrap').catch(String);
  writeFileSync(reset, /reset index: (\d+)/.exec(refusal)![1]!);
  await cluster.api('POST', '/v1/acl/bootstrap');

  expect((await estate.restore()).failures).toMatchObject([{ code: 'open-bootstrap' }]);
  writeFileSync(reset, '');
  expect(await estate.restore()).toMatchObject({ ...FINISHED, sent: false });
});
