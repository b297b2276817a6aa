import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { writeOutput } from '../../infra/standalone-folder.ts';
import type { StandaloneOptions } from '../../infra/standalone-options.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { STDIN } from '../../lib/core/text-file.ts';
import { parseRange } from '../../lib/values/versions.ts';
import ownPackage from '../../package.json' with { type: 'json' };
import { present, type Globals } from '../views/terminal.ts';

const PEERS = Object.entries(ownPackage.peerDependencies);

function installedVersion(name: string): string | undefined {
  try {
    const text = readFileSync(new URL(import.meta.resolve(`${name}/package.json`)), 'utf8');
    return z.object({ version: z.string() }).parse(JSON.parse(text)).version;
  } catch {
    return undefined;
  }
}

/** The CDK's library is fifty times Steward's size, so only those who synthesize install it. */
function requirePeers(): void {
  for (const [name, range] of PEERS) {
    const version = installedVersion(name);
    const fits = parseRange('version', range.replace(/^\^(\d+\.\d+).*/, '~> $1'));
    if (version && fits?.(version)) continue;
    const wanted = PEERS.map((peer) => `"${peer.join('@')}"`).join(' ');
    throw new StewardError(
      'program-missing',
      `steward synth needs ${name} ${range}, and ${version ? `found ${version}` : 'it is not installed'}`,
      { remedy: `Run \`npm install ${wanted}\` where Steward is installed, with --global if Steward is.` },
    );
  }
}

export async function synth(
  globals: Globals,
  { out, ...options }: StandaloneOptions & { out: string },
): Promise<void> {
  if (globals.file === STDIN) {
    throw new StewardError(
      'usage',
      "Terraform's plan could not tell when a manifest from stdin has changed",
      {
        remedy: 'Save it to a file, and give that with -f.',
      },
    );
  }
  requirePeers();
  const { synthesizeStandalone } = await import('../../infra/standalone.ts');
  const output = synthesizeStandalone(globals.file, out, options);
  writeOutput(out, output);
  const { stack, parameters, warnings, files } = output;
  present(globals, { stack, out, files: [...files.keys()], parameters, warnings }, () =>
    [
      `Wrote the stack ${stack} to ${out}.`,
      "With Terraform, give that folder as a module's source, and subscribe to the alarms with alarm_emails.",
      `With CloudFormation, deploy its template.json with ${parameters.join(', ')}.`,
    ].join('\n'),
  );
}
