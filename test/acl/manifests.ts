import fc from 'fast-check';
import { bind, jwtMethod, oidcMethod, READ, WRITE } from './cluster.ts';

export const some = <T>(names: string[], value: fc.Arbitrary<T>, minKeys = 0) =>
  fc.dictionary(fc.constantFrom(...names), value, { minKeys, maxKeys: names.length });
const description = fc.constantFrom('', 'one', 'two');

/** The keys of a Nomad cluster, with every kind of object among them. */
export const manifests = fc
  .record({
    policies: some(
      ['a', 'b', 'ab'],
      fc.record(
        { description, rules: fc.constantFrom(READ, WRITE), jobAcl: fc.constant({ jobId: 'web' }) },
        { requiredKeys: ['rules'] },
      ),
      1,
    ),
  })
  .chain(({ policies }) =>
    fc.record({
      policies: fc.constant(policies),
      // What these two leave out stays, so each manifest declares the same fields.
      schedulerConfig: fc.record({
        schedulerAlgorithm: fc.constantFrom('binpack', 'spread'),
        memoryOversubscriptionEnabled: fc.boolean(),
      }),
      namespaces: fc.record({
        pay: fc.record({
          description,
          capabilities: fc.record({ disabledTaskDrivers: fc.subarray(['exec', 'raw_exec']) }),
        }),
      }),
      variables: some(
        ['v', 'w'],
        fc.record({ namespace: fc.constantFrom('default', 'pay'), items: some(['i', 'j'], description, 1) }),
      ),
      roles: some(
        ['x', 'y'],
        fc.record({ description, policies: fc.shuffledSubarray(Object.keys(policies), { minLength: 1 }) }),
      ),
    }),
  )
  .chain((keys) => {
    const targets = [
      ['', 'management'],
      ['${value.team}', 'role'],
      ...Object.keys(keys.policies).map((name) => [name, 'policy']),
      ...Object.keys(keys.roles).map((name) => [name, 'role']),
    ];
    const rules = ['web', 'ops'].flatMap((team) => targets.map(([name, type]) => bind(team, name, type)));
    const claimMappings = { team: 'team', sub: 'user' };
    const method = fc.record({
      base: fc.constantFrom<object>(
        jwtMethod(),
        jwtMethod(undefined, { boundAudiences: ['no', 'mad'], expirationLeeway: '1m' }),
        { ...oidcMethod({ claimMappings, oidcClientSecret: 'one' }), tokenNameFormat: '${value.user}' },
        {
          ...oidcMethod({ claimMappings, oidcClientAssertion: { keySource: 'nomad' } }),
          tokenLocality: 'global',
        },
      ),
      rules: fc.option(fc.shuffledSubarray(rules, { maxLength: 3 }), { nil: undefined }),
      description,
    });
    return fc.tuple(some(['m', 'n'], method), fc.constantFrom('m', 'n', '')).map(([methods, preferred]) => ({
      ...keys,
      authMethods: Object.fromEntries(
        Object.entries(methods).map(([name, one]) => [
          name,
          {
            ...one.base,
            default: name === preferred,
            bindingRules: one.rules?.map((rule) => ({ ...rule, description: one.description })),
          },
        ]),
      ),
    }));
  });
