import fc from 'fast-check';
import { expect, it } from 'vitest';
import { tryLogin } from '../../lib/access/selectors/login.ts';
import { parseSelector } from '../../lib/access/selectors/parse.ts';
import { api, useCluster } from './cluster.ts';
import {
  faultOf,
  loadingFaultOf,
  MAPPINGS,
  mutated,
  REFUSED_ON_PURPOSE,
  ROUNDS,
  SEED,
  selectors,
} from './selector-generators.ts';

useCluster('consul');

const LOGINS = [
  { team: 'ops', 'on-call': 'web', level: '7', groups: ['ops', '/ops', 'a b'] },
  { team: 'é😀', level: '', groups: ['dev'] },
  { groups: [] },
];

/** The same fields, on a service. */
const asFilter = (selector: string) =>
  selector.replaceAll('list.groups', 'ServiceTags').replaceAll(/\bvalue\b/g, 'ServiceMeta');

// Consul 1.7 has no JWT method, but its filters go through the same go-bexpr as its selectors.
it('X1: reads generated selectors as Consul reads filters', { timeout: 120_000 * ROUNDS }, async () => {
  for (const [index, { groups: Tags, ...Meta }] of LOGINS.entries()) {
    const Service = { ID: String(index), Service: 'login', Tags, Meta };
    await api('PUT', 'catalog/register', { Node: 'logins', Address: '127.0.0.1', Service });
  }
  const counts = { refused: 0, evaluated: 0 };
  const texts = fc.oneof(selectors, selectors, mutated(selectors));
  for (const text of fc.sample(texts, { seed: SEED, numRuns: 300 * ROUNDS })) {
    const selector = text.replaceAll('list.roles', 'list.groups');
    const syntaxFault = faultOf(() => parseSelector(selector, 'consul'));
    const isComparable = syntaxFault
      ? !REFUSED_ON_PURPOSE.test(syntaxFault.message)
      : selector !== '' && !loadingFaultOf(selector, 'consul') && !/\blist\b/.test(asFilter(selector));
    if (!isComparable) continue;

    const found = await api(
      'GET',
      `catalog/service/login?filter=${encodeURIComponent(asFilter(selector))}`,
    ).then(
      (services) => LOGINS.map((_, index) => services.some(({ ServiceID }) => ServiceID === String(index))),
      (error) => (/Failed to create boolean expression/.test(error.message) ? 'refused' : error.message),
    );
    const method = {
      type: 'jwt',
      config: MAPPINGS,
      bindingRules: [{ selector, bindType: 'role', bindName: 'a' }],
    };
    const predicted = syntaxFault
      ? 'refused'
      : LOGINS.map((claims) => tryLogin('consul', method, claims).rules[0].matches);
    expect(predicted, JSON.stringify(selector)).toEqual(found);
    counts[syntaxFault ? 'refused' : 'evaluated']++;
  }
  if (ROUNDS > 1) console.log(counts);
  expect(Math.min(counts.refused, counts.evaluated)).toBeGreaterThan(15 * ROUNDS);
});
