import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { linkPrograms, shellLines } from '../../sandbox/launcher.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { startPlayground } from '../demo/playground.ts';
import { log, present, type Globals } from '../views/terminal.ts';

export async function sandbox(globals: Globals): Promise<void> {
  const { nomad, consul, aws, clusters } = await startPlayground(log);
  const starter = (rules: string): object => ({
    policies: { reader: { rules } },
    tokens: { ci: { policies: ['reader'] } },
  });
  const folder = scratchFolder('sandbox').path;
  const bin = linkPrograms(folder, {
    nomad: await findProgram('nomad'),
    ...(consul && { consul: await findProgram('consul') }),
  });
  const manifest = join(folder, 'steward.yaml');
  writeFileSync(
    manifest,
    stringify({
      name: 'demo',
      clusters: {
        nomad: { ...clusters.nomad, ...starter('node { policy = "read" }') },
        consul: clusters.consul && { ...clusters.consul, ...starter('operator = "read"') },
      },
    }),
  );
  const variables = {
    NOMAD_ADDR: nomad.address,
    NOMAD_TOKEN: nomad.token,
    ...(consul && { CONSUL_HTTP_ADDR: consul.address, CONSUL_HTTP_TOKEN: consul.token }),
    ...aws.env,
  };
  present(globals, { variables, bin, manifest, failures: [] }, () => shellLines(variables, bin).join('\n'));
  log.info(`
Paste that into another terminal, then try:
  steward -f ${manifest} apply --create
  steward -f ${manifest} rotate --all
  steward -f ${manifest} status
Ctrl-C stops the sandbox and removes all of it.`);
}
