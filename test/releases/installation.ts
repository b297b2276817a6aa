import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { systemClock } from '../../lib/core/clock.ts';
import type { Consul } from '../../sandbox/agents/consul.ts';
import type { Nomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { startProxy } from '../support/proxy.ts';
import { shapeOf } from './contract.ts';
import { manifestFor } from './manifest.ts';
import type { Version } from './releases.ts';

export type Installation = Awaited<ReturnType<typeof startInstallation>>;

/**
 * One manifest with an AWS account of its own. Its commands and functions are the built ones of `version`: at first
 * `release`, until a test changes it. A test may also edit `manifest` between runs.
 */
export async function startInstallation(name: string, release: Version, nomad: Nomad, consul: Consul) {
  const awsClock = { ahead: 0 };
  const [aws, toNomad, toConsul] = await Promise.all([
    startAws({ conditions: { clock: { ...systemClock, now: () => Date.now() + awsClock.ahead } } }),
    startProxy(nomad.address),
    startProxy(consul.address),
  ]);
  const folder = scratchFolder('release');
  const manifest: any = manifestFor(name, toNomad.address, toConsul.address);
  const environment = { STEWARD_EVENT_BUS: 'default' };
  const outputs: string[] = [];

  /** Runs a command with `--json`. Each has its own copy of the manifest, since commands run side by side. */
  async function steward(command: string, variables = {}): Promise<any> {
    const cwd = mkdtempSync(join(folder.path, 'command-'));
    writeFileSync(join(cwd, 'steward.yaml'), JSON.stringify(manifest));
    const args = [join(installation.version.root, 'dist/cli/steward.js'), '--json', ...command.split(' ')];
    const env = { ...cleanEnvironment(), ...aws.env, ...environment, ...variables };
    const child = spawn(process.execPath, args, { cwd, env });
    const [stdout, stderr, [exitStatus]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, 'close'),
    ]);
    if (!stdout) throw new Error(`\`steward ${command}\` printed no result: ${stderr}`);
    // Without an accessor, which differs between installations.
    const source = command.replace(/ [\da-f-]{36}/, '');
    outputs.push(`${source} exits with ${exitStatus}`);
    return { exitStatus, ...record(source, JSON.parse(stdout)) };
  }

  function deploy(kind: string) {
    const directory = mkdtempSync(join(folder.path, `${kind}-`));
    cpSync(join(installation.version.root, 'dist/functions', kind), directory, { recursive: true });
    writeFileSync(join(directory, 'manifest.json'), JSON.stringify(manifest));
    return aws.deploy({ name: `steward-${name}-${kind}`, directory, environment, timeoutSeconds: 120 });
  }

  function record<Output>(source: string, output: Output): Output {
    outputs.push(...shapeOf(output, source));
    return output;
  }

  const installation = {
    name,
    release,
    version: release,
    manifest,
    aws,
    awsClock,
    steward,
    deploy,
    invoke: async (kind: string, event: object = {}): Promise<any> =>
      record(kind, await deploy(kind).invoke(event)),
    /** Runs `work` on the release, to store something more. */
    beforeUpgrade: async (work: () => Promise<void>) => {
      const { version } = installation;
      installation.version = release;
      await work();
      installation.version = version;
    },
    /** The value of a token's secret, as a consumer reads it. */
    stored: (token: string) =>
      JSON.parse(aws.secrets.getSecretValue({ SecretId: `${name}/${token}` }).SecretString!),
    /** The shape of all that was printed, returned and published. */
    shapes: () => [
      ...outputs,
      ...aws.events.flatMap(({ Source, DetailType, Detail }) => shapeOf(Detail, `${Source} ${DetailType}`)),
    ],
    forgetOutput() {
      outputs.length = 0;
      aws.events.length = 0;
    },
    /** The calls so far that could have changed a cluster or a secret. */
    writes: () => [
      ...[...toNomad.calls, ...toConsul.calls]
        .filter(({ method }) => method !== 'GET')
        .map(({ method, path }) => `${method} ${path}`),
      ...aws.calls
        .map(({ action }) => action)
        .filter((action) => /^secretsmanager:(?!Get|Describe|List|BatchGet)/.test(action)),
    ],
    async stop() {
      await Promise.all([aws.stop(), toNomad.stop(), toConsul.stop()]);
      folder.remove();
    },
  };
  return installation;
}
