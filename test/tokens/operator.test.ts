// A seeded operator makes every mistake that it can think of with the built CLI, and never passes --force.
// OPERATOR_SEEDS=1,2,3 plays other games.

import { describe, expect, test } from 'vitest';
import { ADDRESSES_VARIABLE } from '../../lib/deployment/names.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { Dice } from '../../scripts/soak/dice.ts';
import { cliIn } from '../support/steward.ts';
import { startEstate } from './estate.ts';
import { TYPES, useProducts } from './products.ts';

const production = useProducts();
const staging = useProducts();
const SEEDS = (process.env.OPERATOR_SEEDS ?? '1').split(',').map(Number);
const STEPS = 30;

/** `ci` has no grace, and `web` has one that outlasts the test. */
const rightTokens = (): any => ({
  ci: { policies: 'reader', ttl: 'never', rotation: { grace: '0s' } },
  web: { policies: 'reader' },
});

const shellOf = ({ agent: { address, token } }) => ({
  NOMAD_ADDR: address,
  NOMAD_TOKEN: token,
  CONSUL_HTTP_ADDR: address,
  CONSUL_HTTP_TOKEN: token,
});

describe.each(TYPES)('on %s', (type) => {
  test.each(SEEDS)('O1-O7 hold through the mistakes of operator %i', { timeout: 600_000 }, async (seed) => {
    const dice = new Dice(seed, type);
    const [product, other] = [production[type], staging[type]];
    const { address } = product.agent;
    const estate = await startEstate(product, { address, tokens: rightTokens() });
    const { aws, name, declared } = estate;
    const foreign = {
      shared: '{"nomad_token":"x","pager_key":"y"}',
      password: 'hunter2',
      staging: other.agent.token,
    };
    for (const [Name, SecretString] of Object.entries(foreign))
      aws.secrets.createSecret({ Name, SecretString });
    await estate.init();
    await estate.rotate();

    /** The manifest has no address, so the shell decides which cluster is meant. */
    const checkout = (change = {}) => ({
      name,
      clusters: { c: { ...declared, address: undefined, ...change } },
    });
    const steward = (command: string, change = {}, shell: object = shellOf(product)) =>
      cliIn({ 'steward.yaml': checkout(change) }, { ...aws.env, ...shell })(...command.split(' '));
    const anyKey = () => dice.pick(Object.keys(declared.tokens));
    const anyCommand = () =>
      dice.pick([
        'sweep',
        'sweep',
        'init c',
        'rotate --all',
        'rotate --all --revoke-old',
        `rotate c/${anyKey()} --revoke-old`,
      ]);
    function deploy() {
      const environment = { [ADDRESSES_VARIABLE]: JSON.stringify({ c: address }) };
      deployFunction(aws, JSON.parse(JSON.stringify(checkout())), 'sweep-tokens', { environment });
    }
    let restore = await product.snapshot();
    let isDeployed = false;

    const acts: Record<string, () => unknown> = {
      'runs a command': () => steward(anyCommand()),
      'runs another': () => steward(anyCommand()),
      'makes missing secrets': () => steward('rotate --all --create'),
      'misspells a policy': () => (declared.tokens[anyKey()].policies = 'raeder'),
      'renames a token'() {
        const { [anyKey()]: _, ...others } = declared.tokens;
        declared.tokens = { ...others, [`t${dice.below(1e6) | 0}`]: rightTokens().ci };
      },
      'removes a token': () => Object.keys(declared.tokens).length > 1 && delete declared.tokens[anyKey()],
      async 'names a foreign secret'() {
        for (const token of Object.values<any>(declared.tokens)) delete token.secretName;
        declared.tokens[anyKey()].secretName = dice.pick(Object.keys(foreign));
        await steward(anyCommand());
      },
      'mends the manifest': () => (declared.tokens = rightTokens()),
      "uses staging's variables": () =>
        Promise.all([
          steward('init c', {}, shellOf(other)),
          steward(dice.pick(['sweep', 'rotate --all']), { credential: undefined }, shellOf(other)),
        ]),
      async 'deploys, and sweeps from an old checkout'() {
        deploy();
        isDeployed = true;
        const before = await product.accessors(name);
        await steward('sweep', { tokens: { web: { ...rightTokens().ci, ttl: '23h' } } });
        expect(await product.accessors(name), 'O4').toEqual(before);
      },
      'saves a snapshot': async () => (restore = await product.snapshot()),
      'restores it': () => restore(),
      async 'replaces the credential'() {
        await steward('rotate c/credential --revoke-old', { credentialRotation: {} });
      },
    };

    async function expectNoHarm(story: string) {
      for (const [SecretId, value] of Object.entries(foreign)) {
        expect(estate.valueOf(SecretId), story).toBe(value);
        expect(Object.keys(aws.secrets.describeSecret({ SecretId }).VersionIdsToStages!), story).toHaveLength(
          1,
        );
      }
      for (const key of ['credential', 'ci', 'web']) expect(estate.stored(key).address, story).toBe(address);

      // The credential may be gone with a restore. Then a sweep can name nothing, and must say how to get back in.
      const { warnings, changes, failures } = await estate.sweep({ dryRun: true });
      if (failures.some(({ message }) => /snapshot.*`steward init`/.test(message))) return;
      const unaccounted: string[] = [];
      const accounted = JSON.stringify([warnings, changes]);
      for (const token of await product.api('GET', '/v1/acl/tokens')) {
        const [, key] = new RegExp(`:secret:${name}/c/(\\w+)-`).exec(token.Name ?? token.Description) ?? [];
        if (!key) continue;
        const isInUse = key === 'credential' || (declared.tokens[key] && !declared.tokens[key].secretName);
        const isCurrent = estate.stored(key).accessor_id === token.AccessorID;
        const isInGrace = key === 'web';
        const isNeeded = isInUse && (isCurrent || isInGrace);
        if (!isNeeded && !accounted.includes(token.AccessorID)) unaccounted.push(key);
      }
      expect(unaccounted, story).toEqual([]);
    }

    const story: string[] = [];
    while (story.length < STEPS) {
      story.push(dice.pick(Object.keys(acts)));
      await acts[story.at(-1)!]!();
      await expectNoHarm(story.join('; '));
    }

    declared.tokens = rightTokens();
    if (isDeployed) deploy();
    for (const command of ['init c', 'sweep', 'sweep', 'status'])
      expect(await steward(command), `${command} after ${story.join('; ')}`).toMatchObject({ status: 0 });
    await expectNoHarm('the end');
    for (const key of ['ci', 'web']) expect(await product.works(estate.stored(key).secret_id)).toBe(true);
    for (const key of ['ci', 'credential']) expect(await estate.live(key)).toHaveLength(1);
  });
});
