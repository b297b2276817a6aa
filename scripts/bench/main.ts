import { cpus } from 'node:os';
import { Argument, Command } from '@commander-js/extra-typings';
import { table } from '../../cli/views/table.ts';
import { benchDiff, benchWhoCan } from './access.ts';
import { benchConsulRotation, benchNomadBurst, benchPlan } from './beside-peers.ts';
import { benchIssuing } from './issuing.ts';
import { benchJoining } from './joining.ts';
import { benchManyNodes } from './many-nodes.ts';
import type { Row } from './measure.ts';
import { benchAudit, benchForeignTokens, benchSweep, benchSync, benchVariables } from './scale.ts';
import { benchLargeSnapshot, benchSnapshot } from './snapshots.ts';
import { benchVolumes } from './volumes.ts';

const onBoth = (bench: typeof benchSweep) => async (): Promise<Row[]> => [
  ...(await bench('nomad')),
  ...(await bench('consul')),
];

const BENCHMARKS: readonly (readonly [name: string, title: string, run: () => Promise<Row[]>])[] = [
  ['plan', 'An empty plan over 200 Consul policies', benchPlan],
  [
    'rotate',
    'Replacing 200 Consul tokens. Only Steward stores and tests them, and Vault revokes none',
    benchConsulRotation,
  ],
  ['burst', "1,000 Nomad tokens at Nomad's default connection limit", benchNomadBurst],
  [
    'issue',
    'Short Nomad tokens from a warm function, and a burst at the default connection limit',
    benchIssuing,
  ],
  ['sweep', 'A sweep with nothing to do, beside ten times as many foreign tokens', onBoth(benchSweep)],
  ['foreign', 'A sweep of 20 Consul tokens, beside 10,000 and 100,000 foreign ones', benchForeignTokens],
  ['audit', 'An audit of 2,000 and 20,000 hand-made tokens', onBoth(benchAudit)],
  ['who-can', 'An audit and a question, over 20,000 tokens and 2,000 policies', onBoth(benchWhoCan)],
  ['diff', 'A diff of one policy in which every rule widens', onBoth(benchDiff)],
  ['sync', 'A sync with nothing to do, of as many policies as roles', onBoth(benchSync)],
  ['variables', 'A sync with nothing to do, of variables that each follow a secret', benchVariables],
  ['volumes', 'New host volumes on three nodes, until all are ready', benchVolumes],
  ['nodes', 'Ten volume requests among modelled nodes, at 90 ms a call', benchManyNodes],
  ['join', 'Until a volume is ready, while nodes join over five minutes', benchJoining],
  ['snapshot', "A real snapshot, beside the product's own command and one PUT", onBoth(benchSnapshot)],
  ['large-snapshot', 'A modelled snapshot of 1 GiB, saved by the CLI', benchLargeSnapshot],
];

const names = new Argument('[benchmark...]', 'all, if none is named').choices(
  BENCHMARKS.map(([name]) => name),
);
const chosen = new Command('npm run bench --').addArgument(names).parse().args;
console.log(`Node ${process.versions.node} on ${cpus().length} cores of ${cpus()[0]?.model}`);
for (const [name, title, run] of BENCHMARKS) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  console.log(`\n${title}\n${table([name, 'TIME', 'RATIO (RANGE)', 'MEMORY'], await run())}`);
}
