// The app that `cdk deploy` runs in a clone. For any prop that it lacks, use the construct in an app of your own.

import { SecurityGroup, Vpc, type IVpc, type SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { App, CfnOutput, Stack, Validations } from 'aws-cdk-lib/core';
import * as z from 'zod';
import { messageOf, StewardError } from '../lib/core/errors.ts';
import { stackName } from '../lib/deployment/names.ts';
import { loadManifest } from '../lib/manifest/loader/load.ts';
import { suggest } from '../lib/values/spelling.ts';
import type { EndpointService } from './props.ts';
import { Steward } from './steward.ts';

const list = z
  .union([z.array(z.string()), z.string().transform((text) => text.match(/[^\s,]+/g) ?? [])])
  .optional();

const flag = z.union([z.boolean(), z.stringbool()]).optional();
const service = z.custom<EndpointService>((name) => typeof name === 'string');

const contextSchema = z.object({
  manifest: z.string().default('steward.yaml'),
  vpcId: z.string().optional(),
  subnetIds: list,
  securityGroupIds: list,
  // The construct checks the names.
  vpcEndpoints: z.union([flag, list.unwrap().pipe(z.array(service))]).optional(),
  autoScalingGroupNames: list,
  existingSecrets: z.union([z.literal('all'), list]),
  ec2StateChanges: flag,
  spotInterruptions: flag,
  waitForClusters: flag,
  alarmEmail: z.email().optional(),
  acknowledge: list,
});

/** The CDK keeps its feature flags, look-ups and notices in the same context. */
const CDK_KEY = /:|^@|^(acknowledged-issue-numbers|cli-telemetry)$/;

/** A misspelt key would deploy its default, which for `vpcId` takes the functions out of their VPC. */
function refuseUnknownKeys(context: object): void {
  const known = Object.keys(contextSchema.shape);
  const unknown = Object.keys(context).find((key) => !known.includes(key) && !CDK_KEY.test(key));
  if (unknown === undefined) return;
  throw new StewardError('invalid-context', `"${unknown}" is not a context value of this app`, {
    remedy: `${suggest(unknown, known)} For any other prop, use the construct in an app of your own.`,
  });
}

/** `SubnetFilter.byIds` would see only private subnets, and would ignore an unknown id. */
function subnetsNamed(ids: readonly string[], vpc: IVpc | undefined): SubnetSelection {
  // Until the CDK has looked the VPC up, it runs the app on a dummy.
  if (!vpc || vpc.selectSubnets().isPendingLookup) return {};
  const subnets = [...vpc.privateSubnets, ...vpc.isolatedSubnets, ...vpc.publicSubnets];
  const known = subnets.map(({ subnetId }) => subnetId);
  const unknown = ids.find((id) => !known.includes(id));
  if (unknown === undefined) return { subnets: subnets.filter(({ subnetId }) => ids.includes(subnetId)) };
  throw new StewardError('invalid-context', `${vpc.vpcId} has no subnet ${unknown}`, {
    remedy: `${suggest(unknown, known)} If the subnet is new, run \`cdk context --clear\`.`,
  });
}

function define(app: App): void {
  refuseUnknownKeys(app.node.getAllContext());
  const parsed = contextSchema.safeParse(app.node.getAllContext());
  if (!parsed.success) throw new StewardError('invalid-context', z.prettifyError(parsed.error));
  const {
    manifest,
    vpcId,
    subnetIds,
    securityGroupIds,
    alarmEmail,
    acknowledge = [],
    ...props
  } = parsed.data;

  const { name } = loadManifest(manifest).manifest;
  const env = { account: process.env.CDK_DEFAULT_ACCOUNT, region: process.env.CDK_DEFAULT_REGION };
  const stack = new Stack(app, stackName(name), { env });
  const vpc = vpcId ? Vpc.fromLookup(stack, 'Vpc', { vpcId }) : undefined;
  const steward = new Steward(stack, 'Steward', {
    ...props,
    manifest,
    vpc,
    vpcSubnets: subnetIds && subnetsNamed(subnetIds, vpc),
    securityGroups: securityGroupIds?.map((id) => SecurityGroup.fromSecurityGroupId(stack, id, id)),
  });
  for (const id of acknowledge) Validations.of(steward).acknowledge({ id, reason: 'The context says so.' });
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
