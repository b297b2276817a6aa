// The app that `cdk deploy` runs in a clone. For any prop that it lacks, use the construct in an app of your own.

import { SecurityGroup, SubnetFilter, Vpc } from 'aws-cdk-lib/aws-ec2';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { App, CfnOutput, Stack } from 'aws-cdk-lib/core';
import * as z from 'zod';
import { messageOf, StewardError } from '../lib/core/errors.ts';
import { loadManifest } from '../lib/manifest/loader/load.ts';
import { Steward } from './steward.ts';

const list = z
  .union([z.array(z.string()), z.string().transform((text) => text.match(/[^\s,]+/g) ?? [])])
  .optional();

const contextSchema = z.object({
  manifest: z.string().default('steward.yaml'),
  vpcId: z.string().optional(),
  subnetIds: list,
  securityGroupIds: list,
  autoScalingGroupNames: list,
  alarmEmail: z.email().optional(),
});

function define(app: App): void {
  const parsed = contextSchema.safeParse(app.node.getAllContext());
  if (!parsed.success) throw new StewardError('invalid-context', z.prettifyError(parsed.error));
  const { manifest, vpcId, subnetIds, securityGroupIds, autoScalingGroupNames, alarmEmail } = parsed.data;

  const { name } = loadManifest(manifest).manifest;
  const env = { account: process.env.CDK_DEFAULT_ACCOUNT, region: process.env.CDK_DEFAULT_REGION };
  const stack = new Stack(app, `steward-${name.replaceAll('_', '-')}`, { env });
  const steward = new Steward(stack, 'Steward', {
    manifest,
    vpc: vpcId ? Vpc.fromLookup(stack, 'Vpc', { vpcId }) : undefined,
    vpcSubnets: subnetIds && { subnetFilters: [SubnetFilter.byIds(subnetIds)] },
    securityGroups: securityGroupIds?.map((id) => SecurityGroup.fromSecurityGroupId(stack, id, id)),
    autoScalingGroupNames,
  });
  if (alarmEmail) steward.alarmTopic.addSubscription(new EmailSubscription(alarmEmail));
  new CfnOutput(stack, 'AlarmTopic', { value: steward.alarmTopic.topicArn });
}

const app = new App({ autoSynth: false });
try {
  define(app);
  app.synth();
} catch (error) {
  if (!(error instanceof StewardError)) throw error;
  console.error(messageOf(error));
  process.exitCode = 1;
}
