import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { MAX_REASON_LENGTH, type IssuedLogin, type LoginConnection } from '../../events/login.ts';
import { routeTo } from '../../lib/clients/http/route.ts';
import { SECOND } from '../../lib/core/clock.ts';
import { digest } from '../../lib/core/digest.ts';
import { hasCode, messageOf, StewardError } from '../../lib/core/errors.ts';
import { shellQuoted } from '../../lib/core/wording.ts';
import { issueToken } from '../../lib/deployment/issue-token.ts';
import { functionName } from '../../lib/deployment/names.ts';
import { askForToken, type Wish } from '../../lib/issuing/ask.ts';
import { VARIABLES } from '../../lib/manifest/environment.ts';
import type { Run } from '../../lib/run/run.ts';
import { NOT_A_DURATION, parseDuration } from '../../lib/values/durations.ts';
import { runChild } from '../run/child.ts';
import { parseTunnel, withRun } from '../run/command-run.ts';
import { scopeVariables } from '../run/scope-variables.ts';
import { log, present, print, type Globals } from '../views/terminal.ts';

interface LoginFlags {
  readonly ttl?: string;
  readonly reason?: string;
  readonly account?: string;
}

function secondsIn(ttl: string): number {
  const seconds = Math.floor((parseDuration(ttl) ?? 0) / SECOND);
  if (seconds > 0) return seconds;
  throw new StewardError('usage', `--ttl ${NOT_A_DURATION}`);
}

function wishOf(id: string, { ttl, reason = '', account }: LoginFlags): Wish {
  const [, cluster, access] = /^([\w.-]{1,64})\/([\w.-]{1,64})$/.exec(id) ?? [];
  if (!cluster || !access)
    throw new StewardError('usage', 'Name the entry as CLUSTER/ACCESS, as in `steward login apps/oncall`.');
  if (reason.length > MAX_REASON_LENGTH)
    throw new StewardError('usage', `--reason takes up to ${MAX_REASON_LENGTH} characters. Shorten it.`);
  if (account !== undefined && !/^\d{12}$/.test(account))
    throw new StewardError('usage', "--account takes an AWS account's 12 digits.");
  return { account, cluster, access, reason, ttlSeconds: ttl === undefined ? undefined : secondsIn(ttl) };
}

/** The second word of an unquoted reason must not be run with the token. */
function requireDashes(command: readonly string[]): void {
  const dashes = process.argv.indexOf('--');
  const after = dashes < 0 ? 0 : process.argv.length - dashes - 1;
  if (command.length <= after) return;
  throw new StewardError('usage', `"${command[0]}" is neither a flag nor after --`, {
    remedy: 'Put -- before the command, and quotes around a reason.',
  });
}

async function ask(run: Run, wish: Wish): Promise<IssuedLogin> {
  const name = functionName(run.manifest.name, issueToken.name);
  return askForToken(run, name, wish).catch((error: unknown) => {
    if (hasCode(error, 'AccessDeniedException')) {
      throw new StewardError('AccessDeniedException', messageOf(error), {
        remedy: "The construct's `grantLogin` lets a role ask.",
      });
    }
    if (!hasCode(error, 'ResourceNotFoundException')) throw error;
    throw new StewardError('not-deployed', `There is no function ${name}`, {
      remedy:
        "Check the manifest's name, the AWS region and --account. Only a manifest with `access` deploys it.",
    });
  });
}

/** The products' CLIs take a CA only as a file, and exported variables outlast this process. */
function keep(ca: string): string {
  const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'nomad-steward', 'ca');
  const file = join(folder, `${digest(ca, 32)}.pem`);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // Another login's command may be reading it.
    writeFileSync(`${file}.${process.pid}`, `${ca}\n`);
    renameSync(`${file}.${process.pid}`, file);
    return file;
  } catch (error) {
    throw new StewardError('unwritable-file', `Cannot keep the cluster's CA: ${messageOf(error)}`, {
      remedy: 'Set XDG_CACHE_HOME to a folder that you may write.',
    });
  }
}

function variablesOf({ secretId, connection }: IssuedLogin, via: string | undefined): NodeJS.ProcessEnv {
  const { type, address, ca } = connection;
  const names = VARIABLES[type];
  const serverName = connection.serverName ?? (via && routeTo(address, undefined, {}).serverName);
  return {
    [names.address]: via ?? address,
    [names.token]: secretId,
    ...(ca && { [names.ca]: keep(ca) }),
    ...(serverName && { [names.serverName]: serverName }),
    ...scopeVariables(connection),
  };
}

function warnOfNeeds({ type, needs }: LoginConnection): void {
  for (const variable of needs.map((need) => VARIABLES[type][need]).filter((name) => !process.env[name]))
    log.warn(`The cluster may need ${variable}, which is not set. Steward does not hand out its own.`);
}

const exportLines = (variables: NodeJS.ProcessEnv): string =>
  Object.entries(variables)
    .map(([name, value]) => (value === undefined ? `unset ${name}` : `export ${name}=${shellQuoted(value)}`))
    .join('\n');

async function issueAndUse(
  globals: Globals,
  id: string,
  command: readonly string[],
  flags: LoginFlags,
): Promise<void> {
  requireDashes(command);
  const wish = wishOf(id, flags);
  const tunnels = new Map(globals.via?.map(parseTunnel));
  const issued = await withRun(globals, (run) => ask(run, wish));
  const { connection, ...token } = issued;
  const variables = variablesOf(issued, tunnels.get(wish.cluster));
  warnOfNeeds(connection);
  log.info(`Issued ${token.accessorId} to ${token.identity}, until ${token.expirationTime}.`);
  if (command.length > 0) process.exitCode = await runChild(command, () => variables);
  else present(globals, { ...token, variables, warnings: [] }, () => exportLines(variables));
}

export async function login(
  globals: Globals,
  id: string,
  command: readonly string[],
  flags: LoginFlags,
): Promise<void> {
  await issueAndUse(globals, id, command, flags).catch((error: unknown) => {
    // `eval` of nothing succeeds, and a script would go on with the token that its shell had before.
    if (command.length === 0 && !globals.json && !process.stdout.isTTY) print('false');
    throw error;
  });
}
