import { SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key, type IKey } from 'aws-cdk-lib/aws-kms';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Topic } from 'aws-cdk-lib/aws-sns';
import * as cdk from 'aws-cdk-lib/core';
import * as z from 'zod';
import { StewardError } from '../lib/core/errors.ts';
import { groupBy } from '../lib/core/group-by.ts';
import { stackName } from '../lib/deployment/names.ts';
import type { Manifest } from '../lib/manifest/cluster.ts';
import { declaredTokens } from '../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../lib/manifest/loader/load.ts';
import type { EndpointService, StewardProps } from './props.ts';
import type { StandaloneOptions } from './standalone-options.ts';
import { Steward } from './steward.ts';

/** The functions get addresses and groups in JSON, which CloudFormation joins without escaping. */
const JSON_SAFE = '[^"\\\\]';
const KEY_ARN = 'arn:[^:]+:kms:[^:]+:\\d+:key/.+';
/** A stack has at most 200 outputs, which 200 tokens and the topic would exceed. */
const ARNS_PER_OUTPUT = 5;

/** The construct checks the names. */
const services = z.array(z.custom<EndpointService>()).optional();

const pascalCase = (label: string): string =>
  label.replaceAll(/(?:^|[^a-z\d]+)([a-z\d]?)/gi, (_all, first: string) => first.toUpperCase());

function retentionOf(days: number): RetentionDays {
  const periods = Object.values(RetentionDays).filter((period) => typeof period === 'number');
  const found = periods.find((period: number) => period === days);
  if (found) return found;
  throw new StewardError('usage', `--log-retention must be one of: ${periods.join(', ')} (for ever).`);
}

/** One Steward in a stack for any account and region, which needs no `cdk bootstrap` and looks nothing up. */
export class StandaloneStack extends cdk.Stack {
  /** The parameter of each cluster that the manifest gives no address. */
  readonly addressParameters: Record<string, string> = {};
  /** The parameter of each Auto Scaling group, by its label. */
  readonly groupParameters: Record<string, string> = {};
  /** The name of each token's secret, by `cluster/token`. */
  readonly secretNames: Record<string, string>;

  constructor(app: cdk.App, file: string, options: StandaloneOptions) {
    const { manifest } = loadManifest(file);
    const name = stackName(manifest.name);
    super(app, name, {
      description: `Steward, for the manifest ${manifest.name}`,
      synthesizer: new cdk.CliCredentialsStackSynthesizer({
        fileAssetsBucketName: '${AssetBucket}',
        bucketPrefix: `${name}/`,
      }),
    });
    this.#text('AssetBucket', `The bucket of this region that holds the zips, under ${name}/`);
    this.#parameter('Revision', {
      description: 'Any text. A rollback restores it, which shows that an update did not last',
      default: '',
    });

    const { alarms, dashboard, waitForClusters, spotInterruptions, ec2StateChanges } = options;
    const { runEvery, logRetention, vpcEndpoints, existingSecrets } = options;
    const steward = new Steward(this, 'Steward', {
      manifest: file,
      alarms,
      dashboard,
      waitForClusters,
      spotInterruptions,
      ec2StateChanges,
      runEvery: runEvery === undefined ? undefined : cdk.Duration.minutes(runEvery),
      logRetention: logRetention === undefined ? undefined : retentionOf(logRetention),
      vpcEndpoints: vpcEndpoints?.includes('all') || services.parse(vpcEndpoints),
      existingSecrets: existingSecrets?.includes('all') ? 'all' : existingSecrets,
      addresses: this.#addresses(manifest, options),
      autoScalingGroupNames: options.autoScalingGroups?.map((label) => this.#group(label)),
      ...(options.vpc && this.#network()),
      ...this.#ownResources(options),
    });
    cdk.Validations.of(steward).acknowledge({
      id: 'nomad-steward:no-subscriber',
      reason: 'Subscriptions are made outside the stack, to the topic that it outputs.',
    });
    new cdk.CfnOutput(this, 'AlarmTopic', { value: steward.alarmTopic.topicArn });
    const tokens = declaredTokens(manifest).filter(({ isCredential }) => !isCredential);
    this.secretNames = Object.fromEntries(tokens.map(({ id, secret }) => [id, secret]));
    this.#outputSecretArns(steward);
  }

  /** Each output is a JSON object of ARNs, by `cluster/token`. */
  #outputSecretArns(steward: Steward): void {
    const ids = Object.keys(this.secretNames);
    const outputOf = (id: string): string =>
      `TokenSecretArns${Math.floor(ids.indexOf(id) / ARNS_PER_OUTPUT) + 1}`;
    for (const [output, some] of groupBy(ids, outputOf)) {
      const arns = Object.fromEntries(some.map((id) => [id, steward.token(id).secretArn]));
      new cdk.CfnOutput(this, output, { value: this.toJsonString(arns) });
    }
  }

  #parameter(name: string, props: cdk.CfnParameterProps): cdk.CfnParameter {
    if (!this.node.tryFindChild(name)) return new cdk.CfnParameter(this, name, props);
    throw new StewardError('undeployable', `Two names would both be the template's parameter ${name}`, {
      remedy: 'Have them differ in a letter or digit.',
    });
  }

  #text(name: string, description: string, allowedPattern = '.+'): string {
    return this.#parameter(name, { description, allowedPattern }).valueAsString;
  }

  #list(name: string, description: string): string[] {
    return cdk.Fn.split(',', this.#text(name, `${description}, with commas between`));
  }

  #addresses({ clusters }: Manifest, { vpc }: StandaloneOptions): StewardProps['addresses'] {
    // Outside a VPC, http would carry the management token across the internet in the clear.
    const pattern = `${vpc ? 'https?' : 'https'}://${JSON_SAFE}+`;
    const addresses: Record<string, string> = {};
    for (const { name } of clusters.filter(({ address }) => !address)) {
      const parameter = `Address${pascalCase(name)}`;
      this.addressParameters[name] = parameter;
      addresses[name] = this.#text(parameter, `The URL of the cluster ${name}`, pattern);
    }
    return Object.keys(addresses).length > 0 ? addresses : undefined;
  }

  /** By label and not by position: a group that moved up a list would have its hook put again, and then deleted. */
  #group(label: string): string {
    const parameter = `Group${pascalCase(label)}`;
    this.groupParameters[label] = parameter;
    return this.#text(parameter, `The name of the Auto Scaling group ${label}`, `${JSON_SAFE}+`);
  }

  #network(): Pick<StewardProps, 'vpc' | 'securityGroups'> {
    // Each list passes through the CDK as one subnet, and comes out whole. So the template fits any number of them.
    const vpc = Vpc.fromVpcAttributes(this, 'Vpc', {
      vpcId: this.#text('VpcId', 'The VPC to run the functions in'),
      availabilityZones: ['any'],
      privateSubnetIds: this.#list('SubnetIds', "The functions' subnets"),
      privateSubnetRouteTableIds: this.#list('RouteTableIds', 'The route tables of those subnets'),
    });
    for (const attribute of ['privateSubnetIds', 'privateSubnetRouteTableIds']) {
      cdk.Validations.of(vpc).acknowledge({
        id: `@aws-cdk/aws-ec2:vpcAttributeIsListToken${attribute}`,
        reason: 'Steward uses the lists only whole.',
      });
    }
    // Not the stack's own: the clusters must admit the group before the first deployment calls them.
    const groupId = this.#text('SecurityGroupId', 'A group that the clusters admit, and that may call AWS');
    return { vpc, securityGroups: [SecurityGroup.fromSecurityGroupId(this, 'Functions', groupId)] };
  }

  #ownResources(options: StandaloneOptions): Partial<StewardProps> {
    const arn = (name: string, description: string, pattern = 'arn:.+'): string =>
      this.#text(`${name}Arn`, description, pattern);
    return {
      encryptionKey:
        options.encryptionKey &&
        Key.fromKeyArn(this, 'Key', arn('EncryptionKey', "The key of the tokens' secrets", KEY_ARN)),
      referencedKeys: options.referencedKeys?.map((region, index) => this.#referencedKey(region, index + 1)),
      eventBus:
        options.eventBus &&
        EventBus.fromEventBusArn(this, 'Bus', arn('EventBus', "The bus of Steward's events")),
      alarmTopic:
        options.alarmTopic &&
        Topic.fromTopicArn(this, 'Topic', arn('AlarmTopic', 'The topic that alarms notify')),
    };
  }

  #referencedKey(region: string, position: number): IKey {
    const id = `ReferencedKey${position}`;
    const description = 'A key of secrets or parameters that the manifest refers to';
    if (region === 'local') return Key.fromKeyArn(this, id, this.#text(`${id}Arn`, description, KEY_ARN));
    // The grants for a key depend on its region, so the construct must be able to read that in the ARN.
    const given = this.#text(`${id}Arn`, description, `arn:[^:]+:kms:${region}:\\d+:key/.+`);
    const parts = this.splitArn(given, cdk.ArnFormat.SLASH_RESOURCE_NAME);
    return Key.fromKeyArn(this, id, this.formatArn({ ...parts, service: 'kms', resource: 'key', region }));
  }
}
