import * as z from 'zod';
import { AUTO_SCALING } from '../../events/auto-scaling.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { verify, type DemoContext } from './context.ts';

const INSTANCE = 'i-0123456789abcdef0';

const batchReply = z.object({ batchItemFailures: z.array(z.unknown()) });
const volumeList = z.array(z.object({ Name: z.string(), NodeID: z.string(), State: z.string() }));

/** A second node's event arrives before the node does, and the node still gets its volume, once. */
export async function showVolumes(context: DemoContext): Promise<void> {
  const { nomad, aws, say } = context;
  await nomad.api('GET', '/v1/volumes/claims').catch((cause: unknown) => {
    const remedy = 'Unset STEWARD_NOMAD_VERSION.';
    throw new StewardError('unsupported', 'The rest of the demo needs Nomad 1.10', { remedy, cause });
  });
  const cluster = {
    ...context.clusters.nomad,
    // On EC2, Nomad learns the instance's id by itself.
    instanceIdAttribute: '${meta.instance_id}',
    volumes: {
      data: {
        pluginId: 'mkdir',
        count: 'all',
        constraints: [{ attribute: '${meta.role}', value: 'storage' }],
      },
    },
  };
  const provisioner = deployFunction(aws, { name: 'demo', clusters: { apps: cluster } }, 'provision-volumes');
  const launch = { source: AUTO_SCALING.source, 'detail-type': AUTO_SCALING.launched };
  const message = {
    messageId: 'launch',
    body: JSON.stringify({ ...launch, detail: { EC2InstanceId: INSTANCE } }),
    attributes: { SentTimestamp: String(Date.now()) },
  };
  const isKept = async (): Promise<boolean> =>
    batchReply.parse(await provisioner.invoke({ Records: [message] })).batchItemFailures.length > 0;
  const volumes = async (): Promise<z.output<typeof volumeList>> =>
    volumeList.parse(await nomad.api('GET', '/v1/volumes?type=host')).filter(({ Name }) => Name === 'data');
  const announcements = (): number =>
    aws.events.filter(({ DetailType, Detail }) => DetailType === 'Volume Ready' && Detail.name === 'data')
      .length;

  say('Every storage node should have a volume "data". Auto Scaling launches one.');
  verify(context, await isKept(), 'The instance is not a node yet, so its event stays in the queue.');

  say('The node joins Nomad, and the queue delivers the event again.');
  const node = await nomad.addClient({ meta: { role: 'storage', instance_id: INSTANCE } });
  const wasKept = await isKept();
  const [volume] = await volumes();
  const isReady = !wasKept && volume?.NodeID === node.nodeId && volume.State === 'ready';
  verify(context, isReady, `The volume "data" is ready on ${node.name}.`);
  verify(context, announcements() === 1, 'A "Volume Ready" event says so.');

  say('The same event arrives three more times, at once.');
  await Promise.all([isKept(), isKept(), isKept()]);
  verify(context, (await volumes()).length === 1 && announcements() === 1, 'There is still one volume.');
}
