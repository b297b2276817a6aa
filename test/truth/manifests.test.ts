// Two manifests share a cluster with hand-made objects, and go through random changes with no option set.
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { applyJobs, planJobs } from '../../cli/run/jobs.ts';
import { HOUR } from '../../lib/core/clock.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { syncClusters } from '../../lib/sync/sync.ts';
import { byCli } from '../../lib/tokens/rotation/rotators.ts';
import { sweep } from '../../lib/tokens/sweep/sweep.ts';
import { agent, api, aws, namesOf, useCluster, wipe } from '../acl/cluster.ts';
import { cliIn, hastyClock, startRun } from '../support/steward.ts';
import { makeByHand, PRODUCTS, rightsOf, tryLogin, type Product } from './products.ts';
import {
  BY_HAND,
  changes,
  CLAIMS,
  edited,
  firstDesign,
  methodsOf,
  type Change,
  type Design,
} from './teams.ts';

const SEED = Number(process.env.SEED ?? 1);
const STORIES = Number(process.env.STORIES ?? 2);
const CHANGES = 8;

let stories = 0;
const revoke = ({ AccessorID }) => api('DELETE', `acl/token/${AccessorID}`);

function keysOf(product: Product, { teams, adopts, overlong }: Design) {
  const keys: any = { policies: {}, roles: {}, authMethods: {}, tokens: {} };
  if (adopts) keys.policies[BY_HAND] = { rules: product.rules(BY_HAND) };
  for (const { right, policy, role, token, holds, method, claim } of Object.values(teams)) {
    keys.policies[policy] = { rules: product.rules(right) };
    keys.roles[role] = { policies: [policy] };
    if (token) keys.tokens[token] = holds === 'role' ? { roles: [role] } : { policies: [policy] };
    if (!method) continue;
    const ttl = method === overlong && { maxTokenTtl: '48h' };
    keys.authMethods[method] ??= { ...product.method, ...ttl, bindingRules: [] };
    const rule = { selector: product.selector(claim), bindType: 'role', bindName: role };
    keys.authMethods[method].bindingRules.push(rule);
  }
  return keys;
}

/** One manifest, and its consumers. `prefix` is its cluster's key, and starts the name of each of its objects. */
function ownerOf(type: string, product: Product, name: string, prefix: string) {
  const secretOf = (key: string) => `${name}/${prefix}/${key}`;
  const credential = { secret: secretOf('credential') };
  aws.secrets.createSecret({ Name: credential.secret, SecretString: agent.token });
  const sourceOf = (design: Design) => ({
    name,
    clusters: { [prefix]: { type, address: agent.address, credential, ...keysOf(product, design) } },
  });
  const logins: { AccessorID: string }[] = [];

  function tokenIn(key: string | undefined): string | undefined {
    try {
      return JSON.parse(aws.secrets.getSecretValue({ SecretId: secretOf(key!) }).SecretString).secret_id;
    } catch {
      return undefined;
    }
  }

  async function logIn(claim: string, method: string | undefined): Promise<string | undefined> {
    const token = method && (await tryLogin(product, claim, method));
    if (token) logins.push(token);
    return token?.SecretID;
  }

  return {
    prefix,
    deployed: firstDesign(prefix),
    tokenIn,
    logIn,
    /** As `steward apply --yes --create`. Gives the failures. */
    async apply(design: Design) {
      const run = startRun(sourceOf(design), { aws, clock: hastyClock() });
      const plans = await planJobs(run, loadManifest(sourceOf(design)), { create: true });
      const { failures } = await applyJobs(run, plans).finally(() => run.close());
      return failures;
    },
    /** As a rollback does to the secrets that its change made. */
    deleteSecret: (key: string) =>
      aws.secrets.deleteSecret({ SecretId: secretOf(key), ForceDeleteWithoutRecovery: true }),
    /** Every login ends, and the scheduled runs come after every grace. */
    async letTimePass(design: Design) {
      await Promise.all(logins.splice(0).map((login) => revoke(login).catch(() => undefined)));
      const run = startRun(sourceOf(design), { aws, clock: hastyClock(2 * HOUR) });
      await sweep(run, { rotator: byCli(), isUnattended: true });
      await syncClusters(run, { dryRun: false, isUnattended: true }).finally(() => run.close());
    },
    status: (design: Design) => cliIn({ 'steward.yaml': sourceOf(design) }, aws.env)('status', '--all'),
    /** Who can do what, found by trying every login and every token that the cluster has of this manifest. */
    async access(design: Design) {
      const found: string[] = [];
      const note = async (who: string, token?: string) =>
        found.push(...(await rightsOf(product, token)).map((right) => `${who}: ${right}`));
      const keys = new Map(Object.values(design.teams).map(({ token }) => [tokenIn(token), token]));
      for (const { AccessorID, Name, Description } of await api('GET', 'acl/tokens')) {
        if (!(Name ?? Description).includes(secretOf(''))) continue;
        const { SecretID } = await api('GET', `acl/token/${AccessorID}`);
        await note(`token ${keys.get(SecretID) ?? 'that is not declared'}`, SecretID);
      }
      const tries = methodsOf(prefix).flatMap((method) =>
        CLAIMS.map(async (claim) => note(`${claim} by ${method}`, await logIn(claim, method))),
      );
      await Promise.all(tries);
      return found.toSorted();
    },
  };
}

type Owner = ReturnType<typeof ownerOf>;

const declaredAccess = ({ teams }: Design) =>
  Object.values(teams)
    .flatMap(({ right, token, method, claim }) => [
      ...(token ? [`token ${token}: ${right}`] : []),
      ...(method ? [`${claim} by ${method}: ${right}`] : []),
    ])
    .toSorted();

/**
 * Makes a change, and tries the consumers that both designs declare: with the token that they hold, with the one that
 * they would read now, and by logging in. Each must have its old right or its new one, and no other.
 */
async function change(product: Product, owner: Owner, from: Design, to: Design, deleted: string[] = []) {
  const staying = Object.entries(from.teams).flatMap(([id, was]) =>
    to.teams[id] ? { id, was, is: to.teams[id], held: owner.tokenIn(was.token) } : [],
  );
  for (const key of deleted) owner.deleteSecret(key);
  const failures = await owner.apply(to);
  for (const { id, was, is, held } of staying) {
    const ways: Record<string, string | undefined> = {};
    if (was.token && is.token) Object.assign(ways, { held, stored: owner.tokenIn(is.token) ?? held });
    if (was.method && is.method)
      ways.login = (await owner.logIn(is.claim, is.method)) ?? (await owner.logIn(was.claim, was.method));
    for (const [way, token] of Object.entries(ways))
      expect([[was.right], [is.right]], `${id}'s ${way}`).toContainEqual(await rightsOf(product, token));
  }
  return failures;
}

/** Whenever status exits with 0, the cluster allows exactly what the manifest says. Otherwise this gives its output. */
async function isHealthy(owner: Owner, design: Design) {
  const { status, stdout, stderr } = await owner.status(design);
  if (status !== 0) return stdout + stderr;
  expect(await owner.access(design)).toEqual(declaredAccess(design));
  return true;
}

async function play(product: Product, owners: Owner[], step: Change) {
  const [owner, other] = step.manifest === 0 ? owners : owners.toReversed();
  const before = owner.deployed;
  const next = edited(before, owner.prefix, step, other.deployed);
  if (step.fate === 'only written') {
    await owner.letTimePass(before);
    await isHealthy(owner, next);
    return;
  }

  const made = Object.values(next.teams).flatMap(({ token }) =>
    token && !owner.tokenIn(token) ? token : [],
  );
  const failures = await change(product, owner, before, next);
  if (step.fate === 'applied') owner.deployed = next;
  // A login that never expires blocks the removal of its role, which refuses nothing that is declared.
  const refusals = failures.filter(({ message }) => !message.startsWith('It is still used by'));
  expect(refusals.length > 0, JSON.stringify(refusals)).toBe(step.fate === 'refused');
  expect(step.fate === 'refused' && (await isHealthy(owner, next))).not.toBe(true);
  // Nobody has moved to the names of a change that was refused.
  if (step.fate !== 'applied')
    await change(product, owner, step.fate === 'refused' ? before : next, before, made.filter(owner.tokenIn));
  if (!step.timePasses) return;
  await owner.letTimePass(owner.deployed);
  expect(await isHealthy(owner, owner.deployed)).toBe(true);
}

describe.each(['nomad', 'consul'] as const)('on %s', (type) => {
  useCluster(type);

  test(
    'R1-R6: the manifests are the truth, and nothing else is touched',
    { timeout: 20 * 60_000 },
    async () => {
      vi.stubEnv('AWS_ENDPOINT_URL', aws.endpoint);
      onTestFinished(() => void vi.unstubAllEnvs());

      async function tell(areNamesakes: boolean, steps: Change[]) {
        await wipe();
        const product = await PRODUCTS[type]();
        const readHandMade = await makeByHand(product);
        const handMade = await readHandMade();
        const name = `m${++stories}`;
        const owners = [
          ownerOf(type, product, name, 'a'),
          ownerOf(type, product, areNamesakes ? name : `${name}b`, 'b'),
        ];
        for (const owner of owners) expect(await owner.apply(owner.deployed)).toEqual([]);

        for (const [index, step] of steps.entries()) {
          await play(product, owners, step).catch((cause) => {
            throw new Error(`At change ${index}, ${JSON.stringify(step)}`, { cause });
          });
          expect(await readHandMade()).toEqual(handMade);
        }

        for (const owner of owners) {
          await owner.letTimePass(owner.deployed);
          expect(await isHealthy(owner, owner.deployed)).toBe(true);
          await owner.letTimePass(owner.deployed);
        }
        const teams = owners.flatMap(({ deployed }) => Object.values(deployed.teams));
        for (const kind of ['policy', 'role'] as const)
          expect(await namesOf(kind)).toEqual([BY_HAND, ...teams.map((team) => team[kind])].toSorted());
        for (const token of await api('GET', 'acl/tokens'))
          if (new RegExp(`^steward/|^${BY_HAND}$`).test(token.Name ?? token.Description)) await revoke(token);
      }

      const story = fc.array(changes, { minLength: CHANGES, maxLength: CHANGES });
      await fc.assert(fc.asyncProperty(fc.boolean(), story, tell), {
        seed: SEED,
        numRuns: STORIES,
        endOnFailure: true,
      });
    },
  );
});
