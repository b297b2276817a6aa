import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, StewardError } from '../../lib/core/errors.ts';
import { ownSecretOf, type Manifest } from '../../lib/manifest/cluster.ts';
import { credentialToken, declaredTokens, type DeclaredToken } from '../../lib/manifest/declared-tokens.ts';
import { VARIABLES } from '../../lib/manifest/environment.ts';
import { select } from '../../lib/manifest/selection.ts';
import type { Run } from '../../lib/run/run.ts';
import { tenancyOf } from '../../lib/tokens/issuers.ts';
import { parseStoredToken } from '../../lib/values/stored-token.ts';
import { withRun } from '../run/command-run.ts';
import type { Globals } from '../views/terminal.ts';

function findToken(manifest: Manifest, id: string): DeclaredToken {
  const credentials = manifest.clusters.flatMap((cluster) => {
    const secret = ownSecretOf(cluster.credential);
    return secret && !cluster.credentialRotation ? [credentialToken(cluster, secret)] : [];
  });
  return select('token', id, [...declaredTokens(manifest), ...credentials], (token) => token.id);
}

/** What the product's own CLI needs to reach the cluster as this token. It takes certificates only as files. */
async function environmentOf(
  { references }: Run,
  token: DeclaredToken,
  folder: string,
): Promise<NodeJS.ProcessEnv> {
  const { cluster, secret } = token;
  const names = VARIABLES[cluster.type];
  const { tls, httpAuth } = cluster;
  const { namespace, partition } = tenancyOf(token);
  const env: NodeJS.ProcessEnv = {
    [names.token]: (await references.token({ secret })).reveal(),
    [names.address]:
      cluster.address ?? parseStoredToken((await references.resolve({ secret })).value)?.address,
    [names.httpAuth]: httpAuth && (await references.resolve(httpAuth)).value.reveal(),
    [names.serverName]: tls.serverName,
    ...(cluster.type === 'nomad'
      ? { NOMAD_REGION: cluster.region, NOMAD_SKIP_VERIFY: tls.skipVerify ? 'true' : undefined }
      : {
          CONSUL_HTTP_SSL_VERIFY: tls.skipVerify ? 'false' : undefined,
          // Consul would prefer this file to the token.
          CONSUL_HTTP_TOKEN_FILE: undefined,
          ...(namespace && { CONSUL_NAMESPACE: namespace }),
          ...(partition && { CONSUL_PARTITION: partition }),
        }),
  };
  for (const part of ['ca', 'cert', 'key'] as const) {
    const reference = tls[part];
    if (!reference) continue;
    env[names[part]] = join(folder, part);
    writeFileSync(join(folder, part), (await references.resolve(reference)).value.reveal(), { mode: 0o600 });
  }
  return env;
}

export async function exec(
  globals: Globals,
  id: string,
  [command = '', ...args]: readonly string[],
): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'steward-exec-'));
  try {
    const env = await withRun(globals, (run) => environmentOf(run, findToken(run.manifest, id), folder));
    const child = spawn(command, args, { stdio: 'inherit', env: { ...process.env, ...env } });
    // The terminal sends Ctrl-C to the child as well, and this process must outlive it to clean up.
    process.on('SIGINT', () => undefined);
    for (const signal of ['SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
    await once(child, 'exit').catch((error: unknown) => {
      throw new StewardError('exec', `Cannot run ${command}: ${messageOf(error)}`, {
        remedy: 'Check its name and PATH.',
      });
    });
    process.exitCode = child.signalCode ? 128 + constants.signals[child.signalCode] : (child.exitCode ?? 1);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
