import { lifecycleActionPattern, terminationPattern } from '../../events/auto-scaling.ts';
import { ec2TerminationPattern, spotWarningPattern } from '../../events/ec2.ts';
import { NODE_QUEUE } from '../../events/node-events.ts';
import { credentialAt } from '../manifest/cluster.ts';
import { clustersWithNodes } from '../nodes/clusters.ts';
import { lifecycleHookOf } from '../nodes/deadlines.ts';
import { silenceAlarm, type FunctionDescription, type RuleDescription } from './description.ts';
import { functionName, metricOfEvent } from './names.ts';
import { sweepTokens } from './sweep-tokens.ts';
import { syncAcl } from './sync-acl.ts';

export const drainNodes: FunctionDescription = {
  name: 'drain-nodes',
  constructId: 'DrainNodes',
  purpose: 'Drains nodes before their instances end, and purges them after',
  timeoutSeconds: 45,
  isNeeded: (manifest) => clustersWithNodes(manifest).length > 0,
  clusters: clustersWithNodes,
  credential: (cluster) => credentialAt(cluster, 'nodeCredential'),
  awsAccess(_manifest, { autoScalingGroupNames: groups = [] }) {
    if (groups.length === 0) return [];
    const service = 'autoscaling';
    return [
      ...groups.map((name) => ({
        service,
        actions: ['CompleteLifecycleAction', 'RecordLifecycleActionHeartbeat'],
        resource: `autoScalingGroup:*:autoScalingGroupName/${name}`,
      })),
      {
        service,
        actions: ['DescribeAutoScalingInstances', 'DescribeLifecycleHooks', 'DescribeScalingActivities'],
        resource: '*',
      },
    ];
  },
  // The node credential may be one of the tokens, with one of the policies.
  runsAfter: [syncAcl, sweepTokens],
  schedule: { deploymentWaits: false },
  rules(manifest, { autoScalingGroupNames: groups, ec2StateChanges, spotInterruptions }) {
    const rules: RuleDescription[] = [];
    if (groups?.length) {
      rules.push(
        {
          constructId: 'LifecycleActions',
          pattern: lifecycleActionPattern(groups, lifecycleHookOf(manifest).name),
        },
        { constructId: 'Terminations', pattern: terminationPattern(groups) },
      );
    }
    if (spotInterruptions) rules.push({ constructId: 'SpotWarnings', pattern: spotWarningPattern });
    if (ec2StateChanges) rules.push({ constructId: 'Instances', pattern: ec2TerminationPattern });
    return rules;
  },
  queue: NODE_QUEUE,
  lifecycleHook: lifecycleHookOf,
  alarms(steward) {
    const lambdaName = functionName(steward, drainNodes.name);
    return [
      {
        name: 'DrainFailed',
        on: { metric: metricOfEvent('Node Drain Failed'), statistic: 'Sum' },
        advice: `An instance ended before its tasks were seen to stop. Read the "Node Drain Failed" line in the log of ${lambdaName}, and check the jobs that ran there.`,
      },
      {
        name: 'NodeRunFailed',
        on: 'errors',
        advice: `${lambdaName} found a group with no hook or a node with no instance id, or it failed, so the next instance may end undrained. Do what its log says, and invoke it with {}.`,
      },
      silenceAlarm('NodesSilent', lambdaName),
    ];
  },
  workDone: ['Node Drained', 'Node Purged'],
};
