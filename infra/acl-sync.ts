import type { Construct } from 'constructs';
import { inBatches } from '../lib/core/batches.ts';
import { aclSecrets, hasAcl } from '../lib/manifest/acl.ts';
import { secretNameOf } from '../lib/manifest/declared-tokens.ts';
import { allowReading, connectionTo, secretsAmong } from './secret-access.ts';
import { StewardFunction, type Setting } from './steward-function.ts';

/** A rule's pattern holds 2,048 characters. */
const NAMES_BUDGET = 1800;

/** Keeps ACL objects as declared: at a deployment, by the clock, and when a secret that they hold changes. */
export class AclSync extends StewardFunction {
  readonly synced: Construct;

  constructor(scope: Construct, setting: Setting) {
    super(scope, 'sync-acl', setting);
    const clusters = setting.manifest.clusters.filter(hasAcl);
    const held = clusters.flatMap(aclSecrets);
    allowReading(this, setting, [...clusters.flatMap((cluster) => connectionTo(cluster)), ...held]);
    this.synced = this.runRegularly({ wait: setting.props.waitForClusters ?? true });

    const names = secretsAmong(held).map((secret) => secretNameOf(secret).replace(/^arn:.*:secret:/, ''));
    inBatches(names, NAMES_BUDGET).forEach((name, index) =>
      this.runOn(`SecretChanged${index + 1}`, {
        eventPattern: {
          source: ['aws.secretsmanager'],
          detailType: ['Secret Label Updated'],
          detail: { name, labelUpdated: ['AWSCURRENT'] },
        },
      }),
    );
  }
}
