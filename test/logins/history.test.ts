import { describe, expect, it } from 'vitest';
import { outgoingEvents } from '../../events/outgoing.ts';
import { NEW_FOR_VARIABLE } from '../../lib/deployment/names.ts';
import { writeIssuedMarker } from '../../lib/logins/issued-marker.ts';
import { byCli } from '../../lib/tokens/rotation/rotators.ts';
import { sweep } from '../../lib/tokens/sweep/sweep.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { api, aws, manifestWith, proxy, putSecret, READ, sync, useCluster, WRITE } from '../acl/cluster.ts';
import { startRun } from '../support/steward.ts';

const ISSUED = writeIssuedMarker({
  manifest: 'prod',
  tag: undefined,
  access: 'break-glass',
  identity: '123456789012/Admin/ann',
  requestId: 'r1',
  reason: '',
});

const PRODUCTS = {
  nomad: {
    policies: { read: { rules: READ } },
    post: (Name: string, isManagement: boolean, ExpirationTTL?: string) =>
      api('POST', 'acl/token', {
        Name,
        ExpirationTTL,
        ...(isManagement ? { Type: 'management' } : { Type: 'client', Policies: ['read'] }),
      }),
  },
  consul: {
    policies: { read: { rules: 'acl = "read"' }, admin: { rules: 'acl = "write"' } },
    post: (Description: string, isManagement: boolean, ExpirationTTL?: string) =>
      api('PUT', 'acl/token', {
        Description,
        ExpirationTTL,
        Policies: [{ Name: isManagement ? 'admin' : 'read' }],
      }),
  },
};

const detailsOf = (type: string): any[] =>
  aws.events.filter(({ DetailType }) => DetailType === type).map(({ Detail }) => Detail);

describe.each(['nomad', 'consul'] as const)('%s', (product) => {
  useCluster(product);
  const { policies, post } = PRODUCTS[product];

  it('a sweep reports each new hand-made management token, and with none calls no more than before', async () => {
    await sync({ policies });
    const sweepOver = (minutes: number) =>
      deployFunction(aws, manifestWith({}), 'sweep-tokens', {
        environment: { [NEW_FOR_VARIABLE]: String(minutes) },
      });
    await post('reader', false);
    await post(ISSUED, true, '10m');
    const found = [await post('backdoor', true), await post('short', true, '10m'), await post(ISSUED, true)];

    const sweeper = sweepOver(60);
    await sweeper.invoke({});
    expect(
      detailsOf('Management Token Found')
        .map(({ accessorId }) => accessorId)
        .toSorted(),
    ).toEqual(found.map(({ AccessorID }) => AccessorID).toSorted());
    expect(sweeper.logs.join('\n')).toMatch(/"ManagementTokenFound":\[0,3\]/);
    expect(JSON.stringify([sweeper.logs, aws.events])).not.toContain(found[0].SecretID);

    proxy.reset();
    await sweepOver(1e-6).invoke({});
    expect(proxy.calls.map(({ path }) => path.split('?')[0])).toEqual(['/v1/acl/tokens']);
    expect(detailsOf('Management Token Found')).toHaveLength(3);
  });

  it("a change to a token's rights is published, and is judged by what its policies allow", async () => {
    const both = { read: policies.read, same: policies.read };
    await sync({ policies: both });
    async function sweepWith(...names: string[]) {
      const run = startRun(manifestWith({ tokens: { ci: { policies: names } } }, 'rights'), { aws });
      await sweep(run, { rotator: byCli(), create: true });
      return run.events.filter(({ type }) => type === 'Token Changed').map(({ detail }) => detail);
    }
    expect(await sweepWith('read')).toEqual([]);
    const edit = expect.objectContaining({ field: 'policies', before: ['read'], after: ['read', 'same'] });
    expect(await sweepWith('read', 'same')).toMatchObject([
      { changes: [{ name: 'ci', widens: false, fields: expect.arrayContaining([edit]) }] },
    ]);
  });

  it.runIf(product === 'nomad')(
    'S1: drift that is undone is logged and published with its masked before and after',
    async () => {
      putSecret('db', 'canary');
      const keys = {
        policies: { deploy: { rules: WRITE } },
        variables: { db: { items: { password: { secret: 'db' } } } },
      };
      const syncer = deployFunction(aws, manifestWith(keys), 'sync-acl');
      await syncer.invoke({ confirmed: true });
      await api('POST', 'acl/token', { Name: 'ci', Type: 'client', Policies: ['deploy'] });
      await api('POST', 'acl/policy/deploy', { Name: 'deploy', Rules: READ });
      await api('PUT', 'var/db', { Items: { password: 'canary by hand' } });
      await syncer.invoke({});

      const [first, { changes, startedBy }] = detailsOf('ACL Changed').map((one) =>
        outgoingEvents['ACL Changed'].parse(one),
      );
      expect([first.startedBy, startedBy]).toEqual(['person', 'routine']);
      expect(changes.toSorted((a, b) => a.kind.localeCompare(b.kind))).toMatchObject([
        { name: 'deploy', widens: true, fields: [{ field: 'rules', before: READ, after: WRITE }] },
        { name: 'db', fields: [{ before: '(sensitive)', after: '(sensitive)' }] },
      ]);
      const logged = syncer.logs
        .filter((line) => line.includes('"routine"'))
        .map((line) => JSON.parse(line).detail.changes);
      expect(logged).toHaveLength(2);
      expect(logged.flat()).toEqual(expect.arrayContaining(changes));
      expect(JSON.stringify([syncer.logs, aws.events])).not.toContain('canary');
    },
  );
});
