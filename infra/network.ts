import { isDeepStrictEqual } from 'node:util';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Aspects, Stack, Stage, Validations } from 'aws-cdk-lib/core';
import { Construct, DependencyGroup, type IConstruct } from 'constructs';
import { StewardError } from '../lib/core/errors.ts';
import type { StewardProps } from './props.ts';
import { SERVICES, type Service } from './services.ts';

function endpointsFor(
  { vpcEndpoints = false }: StewardProps,
  services: readonly string[],
): Service['endpoint'][] {
  const called = ['secretsmanager', 'events', ...services];
  const wanted: readonly string[] = vpcEndpoints === true ? called : vpcEndpoints || [];
  return [...SERVICES].flatMap(([name, { endpoint }]) => (wanted.includes(name) ? [endpoint] : []));
}

/** The security group whose outgoing traffic a rule allows. */
function senderOf(rule: IConstruct): string | undefined {
  if (rule instanceof ec2.CfnSecurityGroupIngress) return rule.sourceSecurityGroupId;
  return rule instanceof ec2.CfnSecurityGroupEgress ? rule.groupId : undefined;
}

/** The functions' place in a VPC. */
export class Network extends Construct implements ec2.IConnectable {
  readonly placement: {
    readonly vpc: ec2.IVpc;
    readonly vpcSubnets: ec2.SubnetSelection;
    readonly securityGroups: ec2.ISecurityGroup[];
    readonly allowPublicSubnet: boolean;
  };
  readonly connections: ec2.Connections;
  /** What must exist before a function can reach anything. */
  readonly routes = new DependencyGroup();

  constructor(scope: Construct, vpc: ec2.IVpc, props: StewardProps, services: readonly string[]) {
    super(scope, 'Network');
    const { vpcSubnets = {} } = props;
    const securityGroups = props.securityGroups?.length ? [...props.securityGroups] : [this.#newGroup(vpc)];
    const selected = this.#select(vpc, props);
    this.placement = { vpc, vpcSubnets, securityGroups, allowPublicSubnet: props.vpcSubnets !== undefined };
    this.connections = new ec2.Connections({ securityGroups });

    for (const [id, service] of endpointsFor(props, services)) {
      this.routes.add(
        service instanceof ec2.GatewayVpcEndpointAwsService
          ? new ec2.GatewayVpcEndpoint(this, id, { vpc, service, subnets: [{ subnets: selected }] })
          : this.#newInterface(id, service, selected),
      );
    }

    // Rules are added after the construct is made, and a deployment calls the clusters, so it must wait for them.
    Aspects.of(Stage.of(this) ?? this).add({ visit: (construct) => this.#awaitRule(construct) });
  }

  #newInterface(id: string, service: ec2.InterfaceVpcEndpointAwsService, among: ec2.ISubnet[]): Construct {
    const { vpc } = this.placement;
    const subnets = { subnets: ec2.SubnetFilter.onePerAz().selectSubnets(among) };
    const endpoint = new ec2.InterfaceVpcEndpoint(this, id, { vpc, service, subnets, open: false });
    // Private DNS sends every range of the VPC here, and `open` would admit only the first.
    endpoint.connections.allowDefaultPortFromAnyIpv4('Every range that can reach this private address');
    this.connections.allowToDefaultPort(endpoint);
    Validations.of(endpoint).acknowledge({
      id: 'AwsSolutions-EC23',
      reason:
        "The endpoint has only private addresses, and must admit each of the VPC's ranges, present and future.",
    });
    return endpoint;
  }

  #select(vpc: ec2.IVpc, { vpcSubnets, vpcEndpoints }: StewardProps): ec2.ISubnet[] {
    const { subnets, hasPublic, isPendingLookup } = vpc.selectSubnets(vpcSubnets);
    // Until the CDK has looked the VPC up, it is a dummy.
    if (isPendingLookup) return subnets;
    if (subnets.length === 0) {
      throw new StewardError('undeployable', '`vpcSubnets` selects no subnet', {
        remedy: 'A filter sees the private subnets alone, unless `subnetType` says otherwise.',
      });
    }
    if (hasPublic && !vpcEndpoints) {
      Validations.of(this).addWarning(
        'nomad-steward:public-subnet',
        'A function in a public subnet has no route to the internet. Unless the VPC has endpoints for Secrets Manager and EventBridge, set `vpcEndpoints` or choose private subnets.',
      );
    }
    return subnets;
  }

  #newGroup(vpc: ec2.IVpc): ec2.SecurityGroup {
    const group = new ec2.SecurityGroup(this, 'Functions', { vpc, description: 'The functions of Steward' });
    Validations.of(group).acknowledge({
      id: '@aws-cdk/aws-ec2:ipv4IgnoreEgressRule',
      reason: 'The group allows all outbound traffic, so a connection needs a rule on its other side alone.',
    });
    return group;
  }

  #awaitRule(rule: IConstruct): void {
    const sender = senderOf(rule);
    if (!sender) return;
    const stack = Stack.of(this);
    const isOurs = ({ securityGroupId }: ec2.ISecurityGroup): boolean =>
      isDeepStrictEqual(stack.resolve(securityGroupId), stack.resolve(sender));
    const group = this.placement.securityGroups.find(isOurs);
    if (!group) return;
    if (Stack.of(rule) === stack) this.routes.add(rule);
    else if (group.node.scope === this) {
      Validations.of(rule).addWarning(
        'nomad-steward:late-rule',
        "This rule is deployed after Steward's stack, whose first deployment needs it. Use `steward.connections.allowTo(cluster, port)`, which puts it in that stack.",
      );
    }
  }
}
