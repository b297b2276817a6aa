import { autoScalingPattern } from '../../events/auto-scaling.ts';
import { ec2Pattern } from '../../events/ec2.ts';
import { nodePurgedPattern } from '../../events/node-purged.ts';
import { VOLUME_QUEUE } from '../../events/volume-events.ts';
import { volumeRequestPattern } from '../../events/volume-requests.ts';
import { credentialAt } from '../manifest/cluster.ts';
import { volumeSecrets } from '../manifest/volumes.ts';
import { clustersWithVolumes } from '../volumes/plan.ts';
import { silenceAlarm, type FunctionDescription } from './description.ts';
import { functionName, metricOfEvent } from './names.ts';
import { sweepTokens } from './sweep-tokens.ts';
import { syncAcl } from './sync-acl.ts';

export const provisionVolumes: FunctionDescription = {
  name: 'provision-volumes',
  constructId: 'ProvisionVolumes',
  purpose: 'Provisions volumes',
  timeoutSeconds: 120,
  isNeeded: (manifest) => clustersWithVolumes(manifest).length > 0,
  clusters: clustersWithVolumes,
  credential: (cluster) => credentialAt(cluster, 'volumeCredential'),
  secrets: (manifest) => clustersWithVolumes(manifest).flatMap(volumeSecrets),
  // A volume needs its namespace, and the volume credential may be one of the tokens.
  runsAfter: [syncAcl, sweepTokens],
  // A node that is down or has yet to join is routine, and no reason to roll a deployment back.
  schedule: { deploymentWaits: false },
  rules: ({ name, clusters }, { autoScalingGroupNames: groups, ec2StateChanges }) => [
    { constructId: 'Requests', pattern: volumeRequestPattern(name), usesEventBus: true },
    ...(groups?.length ? [{ constructId: 'AutoScaling', pattern: autoScalingPattern(groups) }] : []),
    ...(ec2StateChanges ? [{ constructId: 'Instances', pattern: ec2Pattern }] : []),
    ...(clusters.some((cluster) => cluster.type === 'nomad' && cluster.nodes)
      ? [{ constructId: 'Purges', pattern: nodePurgedPattern(name), usesEventBus: true }]
      : []),
  ],
  queue: VOLUME_QUEUE,
  alarms(steward) {
    const lambdaName = functionName(steward, provisionVolumes.name);
    return [
      {
        name: 'VolumeFailed',
        on: { metric: metricOfEvent('Volume Failed'), statistic: 'Sum' },
        advice: `A volume is held because its node is lost, or could not be provisioned, or a request was refused. The "Volume Failed" line in the log of ${lambdaName} says what to do, as does \`steward plan --remote --only volumes\`.`,
      },
      {
        name: 'DeadLetters',
        on: 'dead letters',
        advice: `Volume events went unanswered. Read the log of ${lambdaName} for a crash or a timeout, mend it, and redrive the dead-letter queue from the SQS console.`,
      },
      silenceAlarm('VolumesSilent', lambdaName),
    ];
  },
  workDone: ['Volume Ready', 'Volume Removed'],
};
