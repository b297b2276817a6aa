import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { SignJWT } from 'jose';
import { expect, it } from 'vitest';
import { tryLogin } from '../../lib/access/selectors/login.ts';
import { parseSelector } from '../../lib/access/selectors/parse.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { hasNomad110 } from '../support/nomad-version.ts';
import { folderWith } from '../support/steward.ts';
import {
  api,
  imported,
  jwtMethod,
  manifestWith,
  postPolicy,
  postRule,
  proxy,
  READ,
  signingKeys,
  sync,
  useCluster,
} from './cluster.ts';
import {
  claimSets,
  faultOf,
  loadingFaultOf,
  MAPPINGS,
  mutated,
  REFUSED_ON_PURPOSE,
  ROUNDS,
  SEED,
  selectors,
} from './selector-generators.ts';

useCluster('nomad');

const RULES = 60;
const LOGINS = 15;

/** The names of the policies that a real login gets. */
async function logIn(claims: object): Promise<string[]> {
  const jwt = new SignJWT({ aud: 'nomad', ...claims }).setProtectedHeader({ alg: 'ES256' });
  const LoginToken = await jwt.setIssuedAt().setExpirationTime('5m').sign(signingKeys.privateKey);
  try {
    const token = await api('POST', 'acl/login', { AuthMethodName: 'ci', LoginToken }, '');
    return token.Type === 'management' ? ['management'] : [...new Set<string>(token.Policies)].toSorted();
  } catch (error: any) {
    if (/no role or policy bindings|claim|bind name|issuer|token name/.test(error.message)) return [];
    throw error;
  }
}

function predict(method: any, claims: Record<string, unknown>): string[] {
  const { grants, listsAsText } = tryLogin('nomad', method, claims);
  if (listsAsText.length > 0 && !hasNomad110) return [];
  return grants.map(({ bindType, bindName }) => bindName || bindType).toSorted();
}

const accepts = (rule: object): Promise<any> =>
  postRule(rule).catch((error) => {
    if (!/selector is invalid/.test(error.message)) throw error;
  });

it(
  'X1: reads generated selectors as Nomad does, and gives each login the policies that Nomad gives it',
  { timeout: 120_000 * ROUNDS },
  async () => {
    const method = jwtMethod([], MAPPINGS);
    await sync({ authMethods: { ci: method } });
    await Promise.all(Array.from({ length: RULES }, (_, index) => postPolicy(`p${index}`)));
    const probe = await accepts({ Selector: 'list.groups is nil', BindType: 'policy', BindName: 'none' });
    const counts = { selectors: 0, refused: 0, logins: 0, verdicts: 0, matches: 0 };

    for (let round = 0; round < ROUNDS; round++) {
      const seed = SEED * 1_000_000 + round;
      const whole = fc.sample(selectors, { seed, numRuns: RULES / 2 });
      const slipped = fc.sample(mutated(selectors), { seed: -seed, numRuns: RULES / 2 });
      const written = [...whole, ...slipped].map((selector, index) => ({ selector, bindName: `p${index}` }));
      const bindingRules: any[] = [];
      for (const { selector, bindName } of written) {
        // Older Nomads lack `is nil`, and refuse it.
        if (!probe && selector.includes('nil')) continue;
        const fault = faultOf(() => parseSelector(selector, 'nomad'))?.message;
        if (fault && REFUSED_ON_PURPOSE.test(fault)) continue;
        // What a slip makes of a selector is evaluated only if it would be loaded.
        const isEvaluated = !fault && (whole.includes(selector) || !loadingFaultOf(selector));
        const stored = await accepts({ Selector: selector, BindType: 'policy', BindName: bindName });
        expect(stored !== undefined, `${JSON.stringify(selector)}: ${fault}`).toBe(!fault);
        counts.selectors++;
        if (fault) counts.refused++;
        if (isEvaluated) bindingRules.push({ selector, bindType: 'policy', bindName, id: stored.ID });
        else if (stored) await api('DELETE', `acl/binding-rule/${stored.ID}`);
      }

      const selectorsOf = (names: string[]) => names.map((name) => written[Number(name.slice(1))].selector);
      for (const claims of fc.sample(claimSets, { seed, numRuns: LOGINS })) {
        const granted = await logIn(claims);
        const predicted = predict({ ...method, bindingRules }, claims);
        expect(selectorsOf(predicted), JSON.stringify(claims)).toEqual(selectorsOf(granted));
        counts.logins++;
        counts.verdicts += bindingRules.length;
        counts.matches += granted.length;
      }
      await Promise.all(bindingRules.map(({ id }) => api('DELETE', `acl/binding-rule/${id}`)));
    }

    if (ROUNDS > 1) console.log(counts);
    // Otherwise the generators have stopped telling one answer from the other.
    expect(counts.refused / counts.selectors).toBeGreaterThan(0.1);
    expect(counts.matches / counts.verdicts).toBeGreaterThan(0.2);
    expect(counts.matches / counts.verdicts).toBeLessThan(0.8);
  },
);

it('X1: fills in names, and refuses whole logins, as Nomad does', async () => {
  const plain = jwtMethod(
    [
      { selector: '', bindType: 'policy', bindName: 'team-${value.team}' },
      { selector: 'value.user == root', bindType: 'management', bindName: '' },
    ],
    { boundIssuer: ['https://idp.invalid'] },
  );
  const method = { ...plain, tokenNameFormat: '${value.user}' };
  const names = ['team-web', 'team-', 'team-7', 'team-it'];
  await sync({
    policies: Object.fromEntries(names.map((name) => [name, { rules: READ }])),
    authMethods: { ci: method },
  });
  for (const [claims, expected] of [
    [{ team: 'WEB' }, ['team-web']],
    [{ team: 'İT' }, ['team-it']],
    [{ team: 7.9 }, ['team-7']],
    [{}, ['team-']],
    [{ team: 'web', sub: 'root' }, ['management']],
    [{ team: 'a b' }, []],
    [{ team: { name: 'web' } }, []],
    [{ team: 'web', sub: undefined }, []],
    [{ team: 'web', aud: ['other', 'nomad'] }, ['team-web']],
    [{ team: 'web', aud: 'other' }, []],
    [{ team: 'web', iss: 'https://other.invalid' }, []],
  ] as const) {
    const all = { sub: 'someone', iss: 'https://idp.invalid', ...claims };
    expect([await logIn(all), predict(method, all)], JSON.stringify(claims)).toEqual([expected, expected]);
  }
});

it('warns of a rule that makes everyone a manager before it writes anything, also with --yes', async () => {
  const bindingRules = [{ selector: '', bindType: 'management' }];
  const cwd = folderWith({ 'steward.yaml': manifestWith({ authMethods: { ci: jwtMethod(bindingRules) } }) });
  // A file has each line as soon as it is written, which a pipe's reader may not.
  const log = join(cwd, 'stderr');
  let beforeWrites: string | undefined;
  proxy.onCall = ({ method }) => {
    if (method !== 'GET') beforeWrites ??= readFileSync(log, 'utf8');
    return 'pass';
  };
  const command = [process.execPath, packagePath('dist/cli/steward.js'), 'apply', '--yes'];
  const env = { ...cleanEnvironment(), AWS_ENDPOINT_URL: 'http://127.0.0.1:1' };
  await promisify(execFile)('sh', ['-c', '"$@" 2>stderr', 'sh', ...command], { cwd, env });
  expect(beforeWrites).toMatch(/everyone who can log in gets full control/);
  expect((await imported()).keys.authMethods.ci).toMatchObject({ bindingRules });
});
