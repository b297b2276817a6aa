// The recipe for Nomad's workloads. The Consul at hand has no `jwt` methods, so a later one is modelled, and nothing logs in.

import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { isEmpty } from '../lib/core/empty.ts';
import { packagePath } from '../lib/core/package-root.ts';
import { startNomad } from '../sandbox/agents/nomad.ts';
import { startAws } from '../sandbox/aws/stand-in.ts';
import { cleanEnvironment } from '../sandbox/processes/environment.ts';
import { findProgram } from '../sandbox/processes/programs.ts';
import { startLaterConsul } from './support/later-consul/start.ts';
import { cliIn } from './support/steward.ts';

const NOMAD = 'https://127.0.0.1:1';
const example = (file: string) => readFileSync(packagePath('examples/consul-workloads', file), 'utf8');
const manifestAt = (address: string) =>
  example('steward.yaml')
    .replace('https://consul.internal:8501', address)
    .replace('https://nomad.internal:4646', NOMAD);

/** What decides a login, without ids, descriptions, empty fields or the layout of rules. */
async function accessIn({ api }) {
  const objects = await Promise.all(
    ['auth-method/nomad-workloads', 'binding-rules', 'roles', 'policies'].map((path) =>
      api('GET', `/v1/acl/${path}`),
    ),
  );
  const [method, rules, roles, listed] = objects;
  const policies = await Promise.all(listed.map(({ ID }) => api('GET', `/v1/acl/policy/${ID}`)));
  const byKey = (all, key) => Object.fromEntries(all.map((one) => [one[key], one]));
  const all = { method, rules: byKey(rules, 'BindType'), roles, policies: byKey(policies, 'Name') };
  return JSON.parse(JSON.stringify(all), (key, value) => {
    if (/^(ID|Hash|Description|\w+Index)$/.test(key) || isEmpty(value)) return undefined;
    if (key === 'TokenLocality' && value === 'local') return undefined; // Consul's default
    return key === 'Rules' ? value.replaceAll(/\s/g, '') : value;
  });
}

test('the manifest makes what `nomad setup consul` does, and can take that over', async () => {
  const [ours, theirs, aws] = await Promise.all([startLaterConsul(), startLaterConsul(), startAws()]);
  onTestFinished(() => Promise.all([ours.stop(), theirs.stop(), aws.stop()]).then(() => {}));
  async function apply({ address, token }, ...flags: string[]) {
    const secret = `credential-${new URL(address).port}`;
    aws.secrets.createSecret({ Name: secret, SecretString: token });
    const steward = cliIn(
      { 'steward.yaml': manifestAt(address).replace('prod/mesh/credential', secret) },
      aws.env,
    );
    expect(await steward('apply', '--yes', ...flags)).toMatchObject({ status: 0 });
  }

  const env = { ...cleanEnvironment(), CONSUL_HTTP_ADDR: theirs.address, CONSUL_HTTP_TOKEN: theirs.token };
  const setup = ['setup', 'consul', '-y', '-jwks-url', `${NOMAD}/.well-known/jwks.json`];
  await promisify(execFile)(await findProgram('nomad'), setup, { env });
  const expected = await accessIn(theirs);
  expect(Object.keys(expected.rules)).toHaveLength(2);

  await apply(ours);
  expect(await accessIn(ours)).toEqual(expected);
  await apply(theirs, '--adopt');
  expect(await accessIn(theirs)).toEqual(expected);
});

test("the servers' configuration gives a service and a task identities that the rules bind", async () => {
  const alone =
    'address = "127.0.0.1:1"\nauto_advertise = false\nserver_auto_join = false\nclient_auto_join = false';
  const nomad = await startNomad({ config: example('server.hcl').replace('consul {', `consul {\n${alone}`) });
  onTestFinished(nomad.stop);
  const Tasks = [
    { Name: 'app', Driver: 'raw_exec', Templates: [{ EmbeddedTmpl: 'x', DestPath: 'x' }], Consul: {} },
  ];
  const TaskGroups = [{ Name: 'web', Services: [{ Name: 'shop', Provider: 'consul' }], Tasks }];
  await nomad.api('POST', '/v1/jobs', { Job: { ID: 'shop', TaskGroups } });
  const {
    TaskGroups: [group],
  }: any = await nomad.api('GET', '/v1/job/shop');

  const identity = { nomad_namespace: 'default', nomad_job_id: 'shop' };
  const steward = cliIn({
    'steward.yaml': manifestAt(NOMAD),
    service: JSON.stringify({ ...identity, nomad_service: 'shop', aud: group.Services[0].Identity.Audience }),
    task: JSON.stringify({ ...identity, nomad_task: 'app', aud: group.Tasks[0].Identities[0].Audience }),
  });
  const grantsOf = async (claims: string) =>
    JSON.parse((await steward('try-login', 'mesh', 'nomad-workloads', '--claims', claims, '--json')).stdout)
      .grants;
  expect(await grantsOf('service')).toMatchObject([{ bindType: 'service', bindName: 'shop' }]);
  expect(await grantsOf('task')).toMatchObject([
    { bindName: 'nomad-default-tasks', policies: ['policy-nomad-tasks'] },
  ]);
});
