import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { ArnFormat, Duration, Stack, Validations } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import { StewardError } from '../lib/core/errors.ts';
import * as descriptions from '../lib/deployment/functions.ts';
import { functionName } from '../lib/deployment/names.ts';
import { needsSnapshotBucket, select } from '../lib/manifest/selection.ts';
import { loadDeployable } from './deployable.ts';
import { addFinalChecks } from './final-checks.ts';
import { addLifecycleHooks } from './lifecycle-hooks.ts';
import { Monitoring } from './monitoring.ts';
import { Network } from './network.ts';
import type { StewardProps } from './props.ts';
import { grantsOf } from './secret-access.ts';
import { SnapshotBucket } from './snapshot-bucket.ts';
import { StewardFunction } from './steward-function.ts';
import { Tokens } from './tokens.ts';

/**
 * Keeps the tokens, ACL objects and volumes of a manifest as it declares them, with only the functions that it needs.
 * Whatever depends on this construct is deployed after every secret holds a working token.
 */
export class Steward extends Construct implements IConnectable {
  /** The topic that the alarms notify. */
  readonly alarmTopic: ITopic;
  readonly #name: string;
  readonly #network: Network | undefined;
  readonly #issuer: StewardFunction | undefined;
  readonly #secrets: ReadonlyMap<string, ISecret>;

  constructor(scope: Construct, id: string, props: StewardProps) {
    super(scope, id);
    const loaded = loadDeployable(props);
    const { manifest } = loaded;
    const needed = Object.values(descriptions).filter(({ isNeeded }) => isNeeded(manifest));
    for (const warning of loaded.warnings) Validations.of(this).addWarning('nomad-steward:manifest', warning);

    const bucket = needsSnapshotBucket(manifest) ? new SnapshotBucket(this, manifest.name, props) : undefined;
    const { account, region } = Stack.of(this);
    const site = { account, region, stackBuckets: bucket ? [bucket.name] : [] };
    const grants = needed.flatMap((one) => grantsOf(one, manifest, { ...props, site }));
    const services = [
      ...grants.map(({ service }) => service),
      ...needed.flatMap((one) => one.alsoCalls ?? []),
    ];
    const network = props.vpc && new Network(this, props.vpc, props, services);
    const deployment = { ...loaded, props, network, site, runEvery: props.runEvery ?? Duration.minutes(15) };
    const functions = new Map(needed.map((one) => [one, new StewardFunction(this, one, deployment)]));
    for (const [{ runsAfter = [] }, { prerequisites }] of functions)
      prerequisites.add(...runsAfter.flatMap((earlier) => functions.get(earlier)?.deploymentRun ?? []));
    const saver = functions.get(descriptions.saveSnapshots);
    if (saver) bucket?.admit(saver);
    for (const target of functions.values()) addLifecycleHooks(this, deployment, target);

    const rotator = functions.get(descriptions.rotateToken);
    const sweeper = functions.get(descriptions.sweepTokens);
    const tokens = rotator && sweeper && new Tokens(this, deployment, rotator, sweeper);

    this.alarmTopic = new Monitoring(this, deployment, [...functions.values()]).topic;
    addFinalChecks(this, deployment, this.alarmTopic);
    this.#name = manifest.name;
    this.#network = network;
    this.#issuer = functions.get(descriptions.issueToken);
    this.#secrets = tokens?.secrets ?? new Map();
  }

  /** The functions' side of security group rules. */
  get connections(): Connections {
    if (this.#network) return this.#network.connections;
    throw new StewardError('no-vpc', 'Steward is not in a VPC, so it has no connections', {
      remedy: 'Give it `vpc`.',
    });
  }

  /** Lets a person or a pipeline run commands with `--remote`, on this manifest's functions and no other's. */
  grantInvoke(grantee: IGrantable): Grant {
    // Also those that are not deployed: a caller who may not invoke a function is not told that it does not exist.
    const takingCommands = Object.values(descriptions).filter(({ schedule }) => schedule);
    const resourceArns = takingCommands.map(({ name }) =>
      Stack.of(this).formatArn({
        service: 'lambda',
        resource: 'function',
        resourceName: functionName(this.#name, name),
        arnFormat: ArnFormat.COLON_RESOURCE_NAME,
      }),
    );
    return Grant.addToPrincipal({ grantee, actions: ['lambda:InvokeFunction'], resourceArns });
  }

  /** Lets a role ask with `steward login`, from any account. It gets only the entries of `access` that name it. */
  grantLogin(grantee: IGrantable): Grant {
    if (this.#issuer) return this.#issuer.handler.grantInvokeLatestVersion(grantee);
    throw new StewardError('undeclared', 'The manifest has no `access`, so there is nothing to log in to', {
      remedy: 'Declare an entry, or drop `grantLogin`.',
    });
  }

  /** The secret of a token, named as `cluster/token`. Its `secret_id` field is the token. */
  token(id: string): ISecret {
    const [, secret] = select('token', id, [...this.#secrets], ([declared]) => declared);
    return secret;
  }
}
