import { EVENT_SOURCE } from '../../events/outgoing.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { shellQuoted } from '../../lib/core/wording.ts';
import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { accessOf } from '../../lib/manifest/declared-access.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { startAccount, type Account } from '../../sandbox/account.ts';
import { omissionsFrom } from '../../sandbox/manifest-copy.ts';
import { log, present, type Globals } from '../views/terminal.ts';

/** Unquoted and unset, it would vanish, and leave the command to reach a real cluster. */
const RUN = '"$run"';

function instructions(
  { run, functions, instances, madeUpSecrets, manifest, logs }: Account,
  access: string | undefined,
): string {
  const hasTokens = functions.some((name) => name.endsWith(sweepTokens.name));
  const commands = ['plan', ...(hasTokens ? ['status', 'rotate --all'] : [])];
  const supplying = [
    `These secrets hold made-up values: ${madeUpSecrets.join(', ')}. To supply one:`,
    `  ${RUN} aws secretsmanager put-secret-value --secret-id NAME --secret-string file://FILE`,
    '',
  ];
  return [
    '',
    `Functions: ${functions.join(', ') || 'none, since the manifest gives Steward nothing to do'}`,
    `Instances: ${instances.join(', ') || 'none'}`,
    `Manifest:  ${manifest}`,
    `Logs:      ${logs}`,
    '',
    'Here the names of the manifest and its secrets start with `sandbox-`.',
    'In another terminal, start each command with this script:',
    `  run=${shellQuoted(run)}`,
    ...commands.map((command) => `  ${RUN} steward ${command} --remote`),
    ...(access ? [`  ${RUN} steward login ${access}`] : []),
    '',
    ...(madeUpSecrets.length > 0 ? supplying : []),
    'Ctrl-C stops the sandbox and removes all of it.',
  ].join('\n');
}

export async function deployInSandbox(globals: Globals): Promise<void> {
  const loaded = loadManifest(globals.file);
  if (loaded.localSecrets.length > 0) throw new StewardError('undeployable', loaded.localSecrets.join('\n'));
  const account = await startAccount(loaded, {
    onProgress: log.info,
    onEvent({ source, 'detail-type': type, detail }) {
      if (source === EVENT_SOURCE) log.info(`${type} ${JSON.stringify(detail)}`);
    },
  });
  const [access] = loaded.manifest.clusters.flatMap(accessOf);
  present(globals, { ...account, warnings: [...loaded.warnings, ...omissionsFrom(loaded)] }, () =>
    instructions(account, access?.id),
  );
}
