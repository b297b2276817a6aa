import { randomUUID } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { selectTokens } from '../../lib/manifest/selection.ts';
import { initialise } from '../../lib/tokens/credential/init.ts';
import { byCli } from '../../lib/tokens/rotation/rotators.ts';
import { workOf } from '../../lib/tokens/step.ts';
import { previewSweep, rotateTokens, sweep } from '../../lib/tokens/sweep/sweep.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { deployFunction, deployRotation } from '../../sandbox/deployment.ts';
import { startProxy } from '../support/proxy.ts';
import { cliIn, hastyClock, startRun } from '../support/steward.ts';
import type { Product } from './products.ts';

export const WITHIN_GRACE = HOUR - MINUTE;
export const AFTER_GRACE = HOUR + MINUTE;

export type Estate = Awaited<ReturnType<typeof startEstate>>;

/**
 * One manifest, with a cluster `c` that declares a token `ci`, and an AWS account of its own. Steward reaches both
 * through proxies. `declared` is the cluster's declaration, which a test may edit between runs.
 */
export async function startEstate(product: Product, cluster: any = {}, options: any = {}) {
  const { name = `m${randomUUID().slice(0, 8)}`, region, ...account } = options;
  const standIn = await startAws(account);
  const aws = Object.assign(standIn, { secrets: standIn.secretsIn(region) });
  const [toCluster, toAws] = await Promise.all([startProxy(product.agent.address), startProxy(aws.endpoint)]);
  onTestFinished(async () => {
    await aws.stop();
    await Promise.all([toCluster.stop(), toAws.stop()]);
  });
  const credential = `${name}/c/credential`;
  if (product.agent.token) aws.secrets.createSecret({ Name: credential, SecretString: product.agent.token });
  const declared = {
    type: product.type,
    address: toCluster.address,
    credential: { secret: credential },
    tokens: { ci: { policies: ['reader'] } },
    ...cluster,
  };
  const manifest: any = { name, clusters: { c: declared } };
  const settings = { environment: { AWS_ENDPOINT_URL: toAws.address } };
  const secretOf = (key = 'ci') => `${name}/c/${key}`;
  const run = (more: any = {}) =>
    startRun(manifest, { aws: { endpoint: toAws.address, region }, clock: hastyClock(more.ahead), ...more });

  async function within<T>(more: any, work: (run: ReturnType<typeof startRun>) => Promise<T>) {
    const started = run(more);
    const result = await work(started).finally(() => started.close());
    return { ...result, events: started.events, logs: started.logs };
  }

  return {
    name,
    manifest,
    declared,
    aws,
    toCluster,
    toAws,
    secretOf,
    run,
    describe: (key?: string) => aws.secrets.describeSecret({ SecretId: secretOf(key) }),
    /** A secret's value, as a consumer reads it. */
    stored: (key?: string, VersionStage = 'AWSCURRENT') =>
      JSON.parse(aws.secrets.getSecretValue({ SecretId: secretOf(key), VersionStage }).SecretString),
    /** The whole value of any secret. */
    valueOf: (SecretId: string) => aws.secrets.getSecretValue({ SecretId }).SecretString,
    /** The built CLI, in a checkout of the manifest as it is now. */
    cli: (env = {}) => cliIn({ 'steward.yaml': manifest }, { ...aws.env, ...env }),
    /** The accessors that the cluster holds for a secret. */
    live: (key?: string) => product.accessors(` ${aws.secrets.arnOf(secretOf(key))} `),
    /** As the CLI does it. */
    rotate: (key?: string, more: any = {}) =>
      within(more, (started) => {
        const tokens = key ? selectTokens(started.manifest, [`c/${key}`]) : declaredTokens(started.manifest);
        return rotateTokens(started, tokens, { create: true, rotator: byCli(more.overwrite), ...more }).then(
          workOf,
        );
      }),
    sweep: (more: any = {}) =>
      within(more, (started) =>
        (more.dryRun ? previewSweep : sweep)(started, { rotator: byCli(more.overwrite), ...more }),
      ),
    init: (more: any = {}) =>
      within(more, (started) =>
        initialise(started, started.manifest.clusters[0]!, { bootstrap: false, ...more }),
      ),
    /** Deploys the bundled `rotate-token`, and waits for the first rotations. */
    deployRotation: (more: any = {}) => deployRotation(aws, manifest, { ...settings, ...more }),
    deploy: (kind, more: any = {}) => deployFunction(aws, manifest, kind, { ...settings, ...more }),
    /** As Secrets Manager's schedule does it. */
    async rotateOnSchedule(key?: string, more: any = {}) {
      aws.secrets.rotateSecret({ SecretId: secretOf(key), ...more });
      await aws.secrets.idle();
    },
    resetProxies() {
      toCluster.reset();
      toAws.reset();
    },
  };
}

export const statesIn = ({ tokens }) => Object.fromEntries(tokens.map(({ token, state }) => [token, state]));
export const isMint = ({ method, path }) => method !== 'GET' && path === '/v1/acl/token';
export const isAwsCall = (operation: string) => (call) => call.target?.endsWith(`.${operation}`);
export const awsRefusal = (type = 'AccessDeniedException', status = 400) => ({
  status,
  body: { __type: type, message: 'Refused by the test.' },
});
