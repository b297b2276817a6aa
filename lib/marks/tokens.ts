// Marks the changes to a token's grants that let it do more (X2).

import type { Estate, Grants } from '../access/estate.ts';
import { marksOfToken } from '../access/marks.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Change, FieldChange } from '../reconcile/plan.ts';
import { declaredTerms, isGrant } from '../tokens/terms.ts';
import { mark } from './objects.ts';

/** Reads back terms such as `builtin/service for web in dc1`. */
function grantsOfTerms(terms: Readonly<Record<string, unknown>>): Grants {
  const list = (key: string): string[] => [terms[key]].flat().filter((one) => typeof one === 'string');
  const scoped = (key: string): { name: string; of: string | undefined; datacenters: string[] }[] =>
    list(key).map((term) => {
      const [, name = term, of, datacenter] = /^(\S+)(?: for (\S+))?(?: in (\S+))?$/.exec(term) ?? [];
      return { name, of, datacenters: datacenter ? [datacenter] : [] };
    });
  return {
    type: list('type')[0],
    policies: list('policies'),
    roles: list('roles'),
    serviceIdentities: scoped('serviceIdentities').map(({ name, datacenters }) => ({
      serviceName: name,
      datacenters,
    })),
    nodeIdentities: scoped('nodeIdentities').map(({ name, datacenters }) => ({
      nodeName: name,
      datacenter: datacenters.join(),
    })),
    templatedPolicies: scoped('templatedPolicies').map(({ name, of, datacenters }) => ({
      templateName: name,
      templateVariables: { name: of },
      datacenters,
    })),
  };
}

export const changedGrants = ({ action, fields }: Change): FieldChange[] =>
  action === 'delete' ? [] : fields.filter(({ field }) => isGrant(field));

/**
 * Replaces the marks that a change of grants has until it is judged. `estate` has the policies and roles as the manifest
 * declares them: what the old token gains by a change to those is marked there.
 */
export function markToken(estate: Estate, token: DeclaredToken, change: Change): void {
  const fields = changedGrants(change);
  if (fields.length === 0) return;
  const after = declaredTerms(token);
  const before = { ...after, ...Object.fromEntries(fields.map((one) => [one.field, one.before])) };
  for (const field of fields) delete field.widens;
  for (const { origin, sentences } of marksOfToken(
    estate,
    token.key,
    grantsOfTerms(before),
    grantsOfTerms(after),
  )) {
    const field = fields.find((one) => one.field === origin.field);
    if (field) mark(field, sentences);
  }
}
