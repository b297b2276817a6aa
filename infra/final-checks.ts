// What can be judged only once the app has added its own subscriptions, acknowledgements and resources.

import { CfnSubscription, type ITopic } from 'aws-cdk-lib/aws-sns';
import { Aspects, CfnResource, Stack, Validations } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import type { Deployment } from './deployable.ts';

const MAX_RESOURCES = 500;
const RESOURCES_PER_TOKEN = 2;
const PLAIN_HTTP = 'nomad-steward:plain-http';

/** The CDK records an acknowledgement, and heeds it only for warnings. */
const isAcknowledged = ({ node }: Construct, id: string): boolean =>
  node.scopes
    .flatMap((scope) => scope.node.metadata)
    .filter(({ type }) => type === Validations.ACKNOWLEDGED_RULES_METADATA_KEY)
    .some(({ data }) => Object.keys(data).some((rule) => rule.endsWith(`::${id}`)));

function checkAddresses(steward: Construct, { manifest, props }: Deployment): void {
  if (props.vpc || isAcknowledged(steward, PLAIN_HTTP)) return;
  for (const { name, address } of manifest.clusters) {
    if (!/^http:/i.test(props.addresses?.[name] ?? address ?? '')) continue;
    Validations.of(steward).addError(
      PLAIN_HTTP,
      `The cluster ${name} has an http address and the functions have no VPC, so its management token would cross the internet in the clear. Use https, give Steward a VPC, or acknowledge ${PLAIN_HTTP}.`,
    );
  }
}

function checkSubscribers(steward: Construct, { props }: Deployment, { topicArn }: ITopic): void {
  if (props.alarms === false || props.alarmTopic) return;
  const all = steward.node.root.node.findAll();
  if (all.some((one) => one instanceof CfnSubscription && one.topicArn === topicArn)) return;
  Validations.of(steward).addWarning(
    'nomad-steward:no-subscriber',
    "Nobody is subscribed to Steward's alarms, so a token could expire unnoticed. Call `steward.alarmTopic.addSubscription()`, or give `alarmTopic` or the app's `alarmEmail`.",
  );
}

function sizeFaults(stack: Stack): string[] {
  const all = stack.node.findAll().filter((one) => CfnResource.isCfnResource(one) && one.stack === stack);
  const excess = all.length - MAX_RESOURCES;
  if (excess <= 0) return [];
  return [
    `The stack has ${all.length} resources, and CloudFormation takes ${MAX_RESOURCES}. Give Steward a stack of its own, or put ${Math.ceil(excess / RESOURCES_PER_TOKEN)} of the tokens that are not deployed yet in a second manifest, with another \`name\` and its own stack.`,
  ];
}

export function addFinalChecks(steward: Construct, deployment: Deployment, alarmTopic: ITopic): void {
  Aspects.of(steward).add({
    visit(construct) {
      if (construct !== steward) return;
      checkAddresses(steward, deployment);
      checkSubscribers(steward, deployment, alarmTopic);
    },
  });
  // After the aspects, which may add resources, as the CDK itself does.
  steward.node.addValidation({ validate: () => sizeFaults(Stack.of(steward)) });
}
