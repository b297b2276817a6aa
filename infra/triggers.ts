import assert from 'node:assert';
import { Alias, type Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { CfnResource, Duration, Stack } from 'aws-cdk-lib/core';
import { Trigger, type TriggerProps } from 'aws-cdk-lib/triggers';
import type { Construct, IConstruct } from 'constructs';

/** The function that the CDK makes for all of a stack's triggers. */
const PROVIDER_ID = 'AWSCDK.TriggerCustomResourceProviderCustomResourceProvider';
/** The SDK's default three attempts last seconds. Twelve last about a minute, and leave time for the longest run. */
const INVOKE_ATTEMPTS = 12;

function resourceIn(construct: IConstruct): CfnResource {
  const resource = construct.node.findAll().find((one) => CfnResource.isCfnResource(one));
  assert(resource, `${construct.node.path} has no resource`);
  return resource;
}

/** Invokes a function during a deployment, although rotations may be taking all of the account's concurrency. */
export class DeploymentTrigger extends Trigger {
  constructor(scope: Construct, id: string, props: Omit<TriggerProps, 'timeout'>) {
    const timeout = props.handler.timeout?.plus(Duration.seconds(30));
    super(scope, id, { ...props, timeout });
    resourceIn(Stack.of(this).node.findChild(PROVIDER_ID).node.findChild('Handler')).addPropertyOverride(
      'Environment.Variables.AWS_MAX_ATTEMPTS',
      String(INVOKE_ATTEMPTS),
    );
  }
}

interface ChangeTriggerProps {
  readonly handler: LambdaFunction;
  /** A trigger sends no payload, so the function learns from this name what is wanted. */
  readonly aliasName: string;
  /** A digest of what the trigger must precede. */
  readonly change: string;
}

/** Invokes a function whenever `change` changes. It keeps its logical id, so a rollback runs it too. */
export class ChangeTrigger extends DeploymentTrigger {
  constructor(scope: Construct, id: string, { handler, aliasName, change }: ChangeTriggerProps) {
    super(scope, id, { handler });
    const resource = resourceIn(this);
    // Not a published version. A rollback would go back to one that may have been idle for weeks, and in a VPC Lambda
    // then takes minutes to wake it. The schedule keeps this one active.
    const alias = new Alias(this, 'Alias', { aliasName, version: handler.latestVersion });
    resource.node.addDependency(resourceIn(handler));
    resource.addPropertyOverride('HandlerArn', alias.functionArn);
    resource.addPropertyOverride('Change', change);
  }
}
