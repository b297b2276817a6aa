import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { RemovalPolicy } from 'aws-cdk-lib/core';
import { AwsSolutionsChecks } from 'cdk-nag';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { DAY } from '../../lib/core/clock.ts';
import { idAt } from '../../lib/snapshots/layout.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { fillPastOnePart } from '../snapshots/archives.ts';
import { cliIn } from '../support/steward.ts';
import { findTool } from '../support/tools.ts';
import { TYPES, useProducts } from '../tokens/products.ts';
import { SandboxStack } from './cloudformation.ts';
import { permits } from './iam.ts';
import { ancestorsOf, manifestWith, newApp, RECOMMENDED_FLAGS, synthesize } from './synthesize.ts';

describe('the template', () => {
  const manifest = manifestWith({ snapshots: {} });

  test('keeps a private, encrypted, versioned and TLS-only bucket, whatever `removalPolicy` says', () => {
    const { ofType } = synthesize({ manifest, removalPolicy: RemovalPolicy.DESTROY });
    const kept = ['S3::Bucket', 'S3::BucketPolicy', 'SSM::Parameter', 'KMS::Key'].flatMap((type) =>
      ofType(`AWS::${type}`),
    );
    expect(kept.map((one) => one.DeletionPolicy + one.UpdateReplacePolicy)).toEqual(
      Array(4).fill('RetainRetain'),
    );
    const [{ Properties: bucket }, { Properties: policy }, , key] = kept;
    expect(bucket).not.toHaveProperty('BucketName');
    expect(Object.values(bucket.PublicAccessBlockConfiguration)).toEqual([true, true, true, true]);
    expect(bucket.VersioningConfiguration).toEqual({ Status: 'Enabled' });
    const keyArn = { 'Fn::GetAtt': [key.id, 'Arn'] };
    expect(bucket.BucketEncryption.ServerSideEncryptionConfiguration).toMatchObject([
      { ServerSideEncryptionByDefault: { KMSMasterKeyID: keyArn } },
    ]);
    const onKey = ofType('AWS::IAM::Policy').flatMap(({ id, Properties }) =>
      Properties.PolicyDocument.Statement.filter((one) => JSON.stringify(one).includes(key.id)).map(
        ({ Action }) => [id, Action.toSorted()],
      ),
    );
    expect(onKey).toEqual([
      [expect.stringContaining('SaveSnapshots'), ['kms:Decrypt', 'kms:GenerateDataKey']],
    ]);
    expect(policy.PolicyDocument.Statement).toMatchObject([
      { Effect: 'Deny', Condition: { Bool: { 'aws:SecureTransport': 'false' } } },
    ]);
  });

  test("makes no bucket for a manifest that names its own, and no function for one that doesn't save", () => {
    expect(
      synthesize({ manifest: manifestWith({ snapshots: { bucket: 'acme' } }) }).ofType('AWS::S3::Bucket'),
    ).toEqual([]);
    expect(JSON.stringify(synthesize({ manifest: manifestWith({}) }).template)).not.toMatch(/snapshots/i);
  });

  test('reaches S3 through a gateway, which the function waits for, and passes cdk-nag', () => {
    const app = newApp(RECOMMENDED_FLAGS);
    const attributes = {
      vpcId: 'vpc-0123456789abcdef0',
      availabilityZones: ['us-east-1a'],
      privateSubnetIds: ['subnet-0123456789abcdef0'],
      privateSubnetRouteTableIds: ['rtb-0123456789abcdef0'],
    };
    const { ofType, resources } = synthesize(
      (stack) => ({ manifest, vpc: Vpc.fromVpcAttributes(stack, 'Vpc', attributes), vpcEndpoints: true }),
      { app },
    );
    const gateways = ofType('AWS::EC2::VPCEndpoint').filter(
      (one) => one.Properties.VpcEndpointType === 'Gateway',
    );
    expect(gateways).toMatchObject([
      { Properties: { RouteTableIds: attributes.privateSubnetRouteTableIds } },
    ]);
    const saver = ofType('AWS::Lambda::Function').find(({ id }) => id.includes('SaveSnapshots'));
    expect(ancestorsOf(resources, saver.id)).toContain(gateways[0].id);
    expect(new AwsSolutionsChecks().validateScope(app).violations).toEqual([]);
  });
});

// One story: each test goes on from where the last one left the stack.
describe('save-snapshots, run from its own template', () => {
  const products = useProducts();
  let aws, stack: SandboxStack, manifest, own, current;
  const saver = () => stack.functions.get('steward-prod-save-snapshots')!;
  const role = () =>
    stack.ofType('AWS::Lambda::Function').find(({ id }) => id.includes('SaveSnapshots'))!.properties.Role;
  const steward = (...args) => cliIn({ 'steward.yaml': manifest }, aws.env)(...args);
  const json = async (...args) => JSON.parse((await steward('--json', ...args)).stdout);
  const saved = () =>
    aws.events.filter(({ DetailType }) => DetailType === 'Snapshot Saved').map(({ Detail }) => Detail);

  async function deploy(document = manifest) {
    const next = synthesize((scope) => ({ manifest: document, encryptionKey: new Key(scope, 'Key') }));
    await stack.deploy(next, current);
    current = next;
  }

  beforeAll(async () => {
    aws = await startAws();
    stack = new SandboxStack(aws, await findTool('node24'));
    own = aws.s3.createBucket('acme-backups');
    await fillPastOnePart(products.consul.agent);
    const declared = (type, snapshots) => ({
      type,
      address: products[type].agent.address,
      credential: { secret: type },
      snapshots,
    });
    manifest = {
      name: 'prod',
      clusters: { apps: declared('nomad', { bucket: 'acme-backups' }), mesh: declared('consul', {}) },
    };
    const KmsKeyId = 'arn:aws:stub:us-east-1:123456789012:Key961B73FD';
    for (const Name of TYPES)
      aws.secrets.createSecret({ Name, SecretString: products[Name].agent.token, KmsKeyId });
  });
  afterAll(() => aws?.stop());

  test('a deployment saves a snapshot of each cluster, which the CLI finds', async () => {
    expect((await steward('snapshot', 'list', 'mesh')).stderr).toContain('No stack has made a bucket');
    await deploy();
    await vi.waitFor(() => expect(saved()).toHaveLength(2), { timeout: 60_000 });
    for (const { steward: _, cluster, ...snapshot } of saved())
      expect((await json('snapshot', 'list', cluster)).snapshots).toEqual([
        { ...snapshot, reason: 'scheduled' },
      ]);
    expect(await saver().invoke()).toMatchObject({ changes: [] });

    const [local, remote] = await Promise.all([json('status', '--all'), json('status', '--all', '--remote')]);
    expect(local).toMatchObject({ healthy: true, snapshots: [{ state: 'healthy' }, { state: 'healthy' }] });
    expect(remote).toMatchObject({ healthy: true, snapshots: local.snapshots });
  });

  test('a run deletes what has expired or was abandoned', async () => {
    for (const { bucket: Bucket, key, id } of saved()) {
      const Key = key.replace(id, idAt(Date.now() - 40 * DAY));
      aws.s3.putObject({ Bucket, Key, Body: Buffer.from('old') });
      aws.s3.createMultipartUpload({ Bucket, Key });
    }
    await saver().invoke();
    for (const { versions, uploads } of [own, ...stack.buckets.values()])
      expect([versions.length, uploads.size]).toEqual([2, 0]);
  });

  test('a cluster with no snapshot to be had fails the run, raises the alarm, and stops no other', async () => {
    Object.assign(own, { versions: [], blocksPublicAccess: false });
    await expect(saver().invoke({ now: true })).rejects.toThrow('does not block all public access');
    expect(saved().at(-1)).toMatchObject({ cluster: 'mesh', reason: 'manual' });
    const alarm = stack.ofType('AWS::CloudWatch::Alarm').find(({ id }) => id.includes('SnapshotOverdue'))!;
    expect(saver().logs.join()).toContain(`"${alarm.properties.MetricName}":1`);

    own.blocksPublicAccess = true;
    expect(await steward('snapshot', 'save', 'apps', '--remote')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('s3://acme-backups/steward/123456789012/us-east-1/prod/apps.'),
    });
  });

  test('every call was allowed, and every grant was the only one to allow some call', () => {
    const requests = stack.requests.filter((request) => request.role === role());
    expect(requests.filter(({ allowed }) => !allowed)).toEqual([]);
    const grants = stack.grantsOf(role());
    const needed = requests
      .map((request) => grants.filter((grant) => permits(grant, request)))
      .flatMap((allowing) => (allowing.length === 1 ? allowing : []));
    expect(grants.filter((grant) => !needed.includes(grant) && !grant.action.startsWith('logs:'))).toEqual(
      [],
    );
  });

  test('the function may read no snapshot, and write no other key', () => {
    const may = (action, path) =>
      stack
        .grantsOf(role())
        .some((grant) => permits(grant, { action, resource: `arn:aws:s3:::${path}`, context: {} }));
    for (const { bucket, key } of saved()) {
      const actions = ['s3:PutObject', 's3:GetObject', 's3:GetObjectVersion'];
      expect(actions.filter((action) => may(action, `${bucket}/${key}`))).toEqual(['s3:PutObject']);
      expect(may('s3:DeleteObjectVersion', `${bucket}/${key.replace('/prod/', '/staging/')}`)).toBe(false);
    }
  });

  test('S1: no token is in a log or an event', () => {
    const text = JSON.stringify([saver().logs, aws.events]);
    expect(TYPES.filter((type) => text.includes(products[type].agent.token))).toEqual([]);
  });

  test('B2: a bucket that has left the stack blocks no deployment, and its snapshots are still listed', async () => {
    const { snapshots: before } = await json('snapshot', 'list', 'mesh');
    await deploy({ name: 'prod', clusters: { apps: manifest.clusters.apps } });
    expect((await json('snapshot', 'list', 'mesh')).snapshots).toEqual(before);

    await deploy();
    const [, newBucket] = stack.buckets.keys();
    await vi.waitFor(() => expect(saved().at(-1).bucket).toBe(newBucket), { timeout: 60_000 });
    expect((await json('snapshot', 'save', 'mesh')).saved).toMatchObject([{ bucket: newBucket }]);
    expect((await json('snapshot', 'list', 'mesh')).snapshots.slice(2)).toEqual(before);

    const folder = `s3://${before[0].bucket}/${before[0].key.replace(/\/[^/]+$/, '')}`;
    expect((await json('snapshot', 'list', 'apps', '--from', folder)).snapshots).toEqual(before);
  });
});
