import { EVENT_SOURCE } from '../../events/outgoing.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { shellQuoted } from '../../lib/core/wording.ts';
import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { accessOf } from '../../lib/manifest/declared-access.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { startAccount, type Account } from '../../sandbox/account.ts';
import { omissionsFrom } from '../../sandbox/manifest-copy.ts';
import { log, present, type Globals } from '../views/terminal.ts';

function instructions(
  { functions, instances, madeUpSecrets, manifest, logs, ...account }: Account,
  access: string | undefined,
): string {
  const run = shellQuoted(account.run);
  const hasTokens = functions.some((name) => name.endsWith(sweepTokens.name));
  const commands = ['plan', ...(hasTokens ? ['status', 'rotate --all'] : [])];
  const supplying = [
    `These secrets hold made-up values: ${madeUpSecrets.join(', ')}. To supply one:`,
    `  ${run} aws secretsmanager put-secret-value --secret-id NAME --secret-string file://FILE`,
    '',
  ];
  return [
    '',
    `Functions: ${functions.join(', ') || 'none, since the manifest gives Steward nothing to do'}`,
    `Instances: ${instances.join(', ') || 'none'}`,
    `Manifest:  ${manifest}`,
    `Logs:      ${logs}`,
    '',
    ...(madeUpSecrets.length > 0 ? supplying : []),
    'Here the names of the manifest and its secrets start with `sandbox-`.',
    'In another terminal, start each command with this script:',
    ...commands.map((command) => `  ${run} steward ${command} --remote`),
    ...(access ? [`  ${run} steward login ${access}`] : []),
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
