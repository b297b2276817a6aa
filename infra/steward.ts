import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Duration, Validations } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import { needsAclSync } from '../lib/acl/plan.ts';
import { StewardError } from '../lib/core/errors.ts';
import { declaredTokens } from '../lib/manifest/declared-tokens.ts';
import { select } from '../lib/manifest/selection.ts';
import { needsVolumes } from '../lib/volumes/plan.ts';
import { AclSync } from './acl-sync.ts';
import { loadDeployable } from './deployable.ts';
import { Monitoring } from './monitoring.ts';
import { Network } from './network.ts';
import type { StewardProps } from './props.ts';
import { Tokens } from './tokens.ts';
import { Volumes } from './volumes.ts';

/**
 * Keeps the tokens, ACL objects and volumes of a manifest as it declares them, with only the functions that it needs.
 * Whatever depends on this construct is deployed after every secret holds a working token.
 */
export class Steward extends Construct implements IConnectable {
  /** The topic that the alarms notify. */
  readonly alarmTopic: ITopic;
  readonly #network: Network | undefined;
  readonly #secrets: ReadonlyMap<string, ISecret>;

  constructor(scope: Construct, id: string, props: StewardProps) {
    super(scope, id);
    const loaded = loadDeployable(props);
    const { manifest } = loaded;
    const hasTokens = declaredTokens(manifest).length > 0;
    if (!hasTokens && !needsAclSync(manifest) && !needsVolumes(manifest)) {
      throw new StewardError('undeployable', `The manifest ${manifest.name} gives Steward nothing to do`, {
        remedy: 'Declare a token, an ACL object or a volume.',
      });
    }
    for (const warning of loaded.warnings) Validations.of(this).addWarning('nomad-steward:manifest', warning);

    const network = props.vpc && new Network(this, props.vpc, props);
    const setting = { ...loaded, props, network, runEvery: props.runEvery ?? Duration.minutes(15) };
    // In this order: a token needs its policies, and volumes need their namespaces and maybe one of the tokens.
    const acl = needsAclSync(manifest) ? new AclSync(this, setting) : undefined;
    const synced = acl ? [acl.synced] : [];
    const tokens = hasTokens ? new Tokens(this, setting, synced) : undefined;
    const ready = tokens ? [tokens.swept] : synced;
    const volumes = needsVolumes(manifest) ? new Volumes(this, setting, ready) : undefined;

    this.alarmTopic = new Monitoring(this, setting, { acl, tokens, volumes }).topic;
    this.#network = network;
    this.#secrets = tokens?.secrets ?? new Map();
  }

  /** The functions' side of security group rules. */
  get connections(): Connections {
    if (this.#network) return this.#network.connections;
    throw new StewardError('no-vpc', 'Steward is not in a VPC, so it has no connections', {
      remedy: 'Give it `vpc`.',
    });
  }

  /** The secret of a token, named as `cluster/token`. Its `secret_id` field is the token. */
  token(id: string): ISecret {
    const [, secret] = select('token', id, [...this.#secrets], ([declared]) => declared);
    return secret;
  }
}
