import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { routeTo } from '../../lib/clients/http/route.ts';
import type { Tenancy } from '../../lib/clients/issuer.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { makeTemporaryFolder } from '../../lib/core/temporary-folder.ts';
import type { Cluster } from '../../lib/manifest/cluster.ts';
import type { DeclaredToken } from '../../lib/manifest/declared-tokens.ts';
import { VARIABLES } from '../../lib/manifest/environment.ts';
import { selectToken } from '../../lib/manifest/selection.ts';
import { mintedElsewhere, requireOrigin } from '../../lib/run/origin.ts';
import type { Run } from '../../lib/run/run.ts';
import { logInAs, tenancyOf } from '../../lib/tokens/issuers.ts';
import { parseStoredToken } from '../../lib/values/stored-token.ts';
import { runChild } from '../run/child.ts';
import { withRun, withTunnels } from '../run/command-run.ts';
import { scopeVariables } from '../run/scope-variables.ts';
import { tokenInSecret } from '../run/token-in-secret.ts';
import { log, type Globals } from '../views/terminal.ts';

/** O2: the command is about to send the token to an address that it was not minted for. */
async function warnOfOtherCluster(run: Run, { id, cluster, secret }: DeclaredToken): Promise<void> {
  const stored = parseStoredToken((await run.references.resolve({ secret })).value);
  const elsewhere = stored && cluster.address && mintedElsewhere(cluster, stored);
  if (!elsewhere || (await logInAs(run, cluster, stored.secret_id).catch(() => undefined))) return;
  run.log.warn(
    `${id} is a token of ${elsewhere}, and the cluster at ${cluster.address} did not accept it. Check the address, and your shell's variables.`,
  );
}

/** Variables by name. A `Sensitive` is the content of a file, since the products' CLIs take certificates only so. */
type Variables = Record<string, string | Sensitive | undefined>;

/** What the product's own CLI needs to reach the cluster as this token. */
async function environmentOf(
  { references }: Run,
  { cluster, secret }: Pick<DeclaredToken, 'cluster' | 'secret'>,
  { namespace, partition }: Tenancy,
): Promise<Variables> {
  const names = VARIABLES[cluster.type];
  const { tls, httpAuth, via } = cluster;
  const address = cluster.address ?? parseStoredToken((await references.resolve({ secret })).value)?.address;
  const env: Variables = {
    [names.token]: (await references.token({ secret })).reveal(),
    [names.address]: via ?? address,
    [names.httpAuth]: httpAuth && (await references.resolve(httpAuth)).value.reveal(),
    [names.serverName]: tls.serverName ?? (via && address && routeTo(address, undefined, {}).serverName),
    ...scopeVariables({ ...cluster, skipVerify: tls.skipVerify, namespace, partition }),
  };
  for (const part of ['ca', 'cert', 'key'] as const) {
    const reference = tls[part];
    if (reference) env[names[part]] = (await references.resolve(reference)).value;
  }
  return env;
}

function writeFiles(variables: Variables, folder: string): NodeJS.ProcessEnv {
  const entries = Object.entries(variables).map(([name, value]) => {
    if (!(value instanceof Sensitive)) return [name, value];
    writeFileSync(join(folder, name), value.reveal(), { mode: 0o600 });
    return [name, join(folder, name)];
  });
  return Object.fromEntries(entries);
}

interface ExecFlags {
  readonly secret?: string;
  readonly type?: Cluster['type'];
}

const environmentOfDeclared = (globals: Globals, id: string): Promise<Variables> =>
  withRun(globals, async (run) => {
    const token = selectToken(run.manifest, id);
    await requireOrigin(run.references, token.cluster, { secret: token.secret });
    await warnOfOtherCluster(run, token);
    return environmentOf(run, token, tenancyOf(token));
  });

/** With no manifest, the address comes from the secret and the certificates from the shell. */
function environmentOfSecret({ via }: Globals, secret: string, type: ExecFlags['type']): Promise<Variables> {
  const types = type ? [type] : ['nomad', 'consul'];
  const manifest = { name: 'exec', clusters: Object.fromEntries(types.map((one) => [one, { type: one }])) };
  return withRun(manifest, async (run) => {
    const { cluster, stored } = await tokenInSecret(run, withTunnels(run.manifest, via).clusters, secret);
    return environmentOf(run, { cluster, secret }, stored);
  });
}

/** `words` are the token, unless `--secret` names it, and then the command. */
export async function exec(
  globals: Globals,
  words: readonly string[],
  { secret, type }: ExecFlags,
): Promise<void> {
  const [id = '', ...rest] = words;
  const command = secret ? words : rest;
  // The parser drops `--`, so a token that is named beside `--secret` would be taken for the command.
  const dashes = process.argv.indexOf('--');
  const hasWordBefore = dashes >= 0 && words.length > process.argv.slice(dashes + 1).length;
  if (command.length === 0 || (secret ? hasWordBefore : type)) {
    throw new StewardError(
      'usage',
      'Run `steward exec CLUSTER/TOKEN -- COMMAND`, or `steward exec --secret NAME [--type TYPE] -- COMMAND`.',
    );
  }
  if (dashes < 0 && process.argv.slice(-command.length).join() !== command.join())
    log.warn(
      "A flag after the command was taken for Steward's own. To pass it on, put -- before the command.",
    );
  const variables = await (secret
    ? environmentOfSecret(globals, secret, type)
    : environmentOfDeclared(globals, id));
  let folder: string | undefined;
  try {
    process.exitCode = await runChild(command, () => {
      folder = makeTemporaryFolder('exec');
      return writeFiles(variables, folder);
    });
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}
