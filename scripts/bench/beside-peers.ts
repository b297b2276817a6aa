import * as z from 'zod';
import { race, repeat, timeCalls, type Row } from './measure.ts';
import { keptAlive, tofuWith, vaultFor } from './peers.ts';
import { named, RULES, startSubject } from './steward.ts';

const ROUNDS = 5;
const READER = { policies: ['reader'] };

export async function benchPlan(): Promise<Row[]> {
  const consul = await startSubject('consul', { policies: named(200, 'p', { rules: RULES.consul }) });
  const api = keptAlive(consul);
  const policies = z.array(z.object({ ID: z.string() })).parse(await api('GET', '/v1/acl/policies'));
  const tofu = await tofuWith(
    consul,
    `resource "consul_acl_policy" "p" {\ncount = 200\nname = "tofu\${count.index}"\nrules = ${JSON.stringify(RULES.consul)}\n}`,
  );
  return race(ROUNDS, {
    'OpenTofu plan': tofu && (() => tofu('plan', '-detailed-exitcode')),
    'steward plan': () => consul.steward('plan', '--detailed-exitcode'),
    'floor: read each': () =>
      timeCalls(async () => {
        for (const { ID } of policies) await api('GET', `/v1/acl/policy/${ID}`);
      }),
  }).finally(consul.stop);
}

export async function benchConsulRotation(): Promise<Row[]> {
  const consul = await startSubject('consul', { tokens: named(200, 't', READER) });
  await consul.steward('rotate', '--all', '--create');
  const api = keptAlive(consul);
  // `local` cannot change in place, so flipping it replaces every token.
  const tofu = await tofuWith(
    consul,
    'variable "local" { default = false }\nresource "consul_acl_token" "t" {\ncount = 200\npolicies = ["reader"]\nlocal = var.local\n}',
  );
  const vault = await vaultFor('consul', consul);
  let isLocal = false;
  async function replace(): Promise<void> {
    const { AccessorID } = z
      .object({ AccessorID: z.string() })
      .parse(await api('PUT', '/v1/acl/token', { Policies: [{ Name: 'reader' }] }));
    await api('DELETE', `/v1/acl/token/${AccessorID}`);
  }
  return race(ROUNDS, {
    'OpenTofu replace': tofu && (() => tofu('apply', '-auto-approve', `-var=local=${(isLocal = !isLocal)}`)),
    'steward rotate': () => consul.steward('rotate', '--all'),
    'steward rotate --revoke-old': () => consul.steward('rotate', '--all', '--revoke-old'),
    'Vault issue': vault && (() => timeCalls(() => repeat(200, () => vault.issue()))),
    'floor: create and delete': () => timeCalls(() => repeat(200, replace)),
  }).finally(() => Promise.all([consul.stop(), vault?.stop()]));
}

export async function benchNomadBurst(): Promise<Row[]> {
  const nomad = await startSubject('nomad', { tokens: named(1000, 't', READER) });
  await nomad.steward('rotate', '--all', '--create');
  const api = keptAlive(nomad);
  const rows = await race(3, {
    'floor: create': () =>
      timeCalls(() =>
        repeat(1000, () => api('POST', '/v1/acl/token', { Type: 'client', Policies: ['reader'] })),
      ),
    // The CLI exits with 1, which ends the benchmark, if a single rotation fails.
    'steward rotate, none failed': () => nomad.steward('rotate', '--all'),
  });
  // Last, since the connections that it leaves open shut everyone else out.
  const vault = await vaultFor('nomad', nomad);
  let issued = 0;
  if (vault) await repeat(1000, () => vault.issue().then(() => issued++)).catch(() => undefined);
  await Promise.all([nomad.stop(), vault?.stop()]);
  return vault ? [...rows, [`Vault issue: ${issued} in a row`]] : rows;
}
