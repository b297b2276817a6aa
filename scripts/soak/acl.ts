import * as z from 'zod';
import type { Dice } from './dice.ts';
import type { Part, Stage } from './part.ts';

export const RULES = { nomad: 'node { policy = "read" }', consul: 'operator = "read"' };
export const JWKS_URL = 'http://127.0.0.1:1/keys';

const roles = { readers: { policies: ['reader'] } };
const ci = {
  type: 'JWT',
  maxTokenTtl: '15m',
  config: { jwksUrl: JWKS_URL, boundAudiences: ['nomad'] },
  bindingRules: [{ bindType: 'role', bindName: 'readers' }],
};

export const ACL = {
  nomad: { policies: { reader: { rules: RULES.nomad } }, roles, authMethods: { ci } },
  consul: { policies: { reader: { rules: RULES.consul } }, roles },
};

const POLICY = '/v1/acl/policy/reader';
const policy = z.object({ Description: z.string() });
const bindingRules = z.array(z.object({ AuthMethod: z.string() }));

/** A1: syncs, beside each other and a person who edits a declared policy. */
export function acl({ nomad: { api }, functions }: Stage): Part {
  const work = { syncs: 0 };
  const edit = (dice: Dice): Promise<unknown> =>
    api('POST', POLICY, { Name: 'reader', Rules: RULES.nomad, Description: String(dice.below(1)) });

  return {
    work,
    actors: [
      { role: 'sync', copies: 2, pause: 10, act: () => functions.syncer.run({}).then(() => work.syncs++) },
      { role: 'editor', pause: 10, act: (dice) => edit(dice).catch(() => undefined) },
    ],
    settle: () => functions.syncer.run({ confirmed: true }),
    async countHarm() {
      const rules = bindingRules.parse(await api('GET', '/v1/acl/binding-rules'));
      const ours = rules.filter(({ AuthMethod }) => AuthMethod === 'ci');
      const isEdited = policy.parse(await api('GET', POLICY)).Description !== '';
      return { wrongAclObjects: Math.abs(ours.length - ci.bindingRules.length) + Number(isEdited) };
    },
  };
}
