// From someone's grants, through roles, to the policies and templates that they hold.

import { nameIn, rulesOf, type Estate, type Grants, type StoredPolicy } from './estate.ts';
import { TEMPLATES } from './policies/consul.ts';
import type { Rule } from './policies/rule.ts';

/** The field of an object that says something. */
export interface Origin {
  readonly kind: 'policy' | 'role' | 'binding' | 'anonymous' | 'token';
  readonly id: string;
  readonly field: string;
}

/** One step from a holder towards its rules, such as a role's naming of a policy. */
export interface Link {
  /** The way up to here. */
  readonly way: readonly string[];
  readonly origin: Origin | undefined;
}

export interface Doubt {
  /** It quotes no rule. */
  readonly reason: string;
  /** The types of rule that it may bear on. Without it, all. */
  readonly types?: readonly string[] | undefined;
  readonly content: string;
}

/** A policy, an identity or a template, and one way in which it is held. */
export interface Source {
  /** `policy deploy`. */
  readonly name: string;
  readonly links: readonly Link[];
  readonly rules: readonly Rule[];
  readonly doubts: readonly Doubt[];
  readonly stored?: StoredPolicy;
  readonly isManagement?: boolean;
  /** Where it holds. With none, everywhere. */
  readonly datacenters?: readonly string[] | undefined;
}

export interface Holding {
  readonly grants: Grants;
  /** What gives the holder these. Its field defaults to the key of each grant. */
  readonly origin?: Omit<Origin, 'field'> & { readonly field?: string };
  /** Rules that no policy states. */
  readonly implicit?: readonly Rule[];
}

const unknown = (name: string, links: readonly Link[], reason: string, content = ''): Source => ({
  name,
  links,
  rules: [],
  doubts: [{ reason: `${name} ${reason}`, content }],
});

const UNDECLARED = 'is not in the manifest';

function policySource(estate: Estate, written: string, links: readonly Link[]): Source[] {
  const id = nameIn(estate.product, written);
  const stored = estate.policies.get(id);
  if (!stored) return estate.isPartial ? [unknown(`policy ${id}`, links, UNDECLARED)] : [];
  const name = `policy ${id}`;
  const policy = rulesOf(estate, stored);
  if (!policy) return [{ ...unknown(name, links, 'has rules that were not read', stored.reference), stored }];
  const doubts = policy.findings.map(({ line, types, content }) => ({
    reason: `${name} has a rule that Steward does not evaluate, at its line ${line}`,
    types,
    content,
  }));
  return [{ name, links, rules: policy.rules, doubts, stored, datacenters: stored.datacenters }];
}

function sourcesOfGrants(
  estate: Estate,
  { grants, origin, implicit }: Holding,
  above: readonly Link[],
): Source[] {
  const to = (field: string, name: string): Link[] => [
    ...above,
    { way: [...(above.at(-1)?.way ?? []), name], origin: origin && { field, ...origin } },
  ];

  function ofRole(written: string): Source[] {
    const id = nameIn(estate.product, written);
    const [role, links] = [estate.roles.get(id), to('roles', `role ${id}`)];
    if (role) return sourcesOfGrants(estate, { grants: role, origin: { kind: 'role', id } }, links);
    return estate.isPartial ? [unknown(`role ${id}`, links, UNDECLARED)] : [];
  }

  function ofTemplate(field: string, name: string, template: string, of = ''): Source {
    const rules = TEMPLATES.get(template)?.(of);
    const links = to(field, name);
    return rules ? { name, links, rules, doubts: [] } : unknown(name, links, 'is unknown to Steward');
  }

  const {
    policies = [],
    roles = [],
    serviceIdentities = [],
    nodeIdentities = [],
    templatedPolicies = [],
  } = grants;
  const plain = (name: string): Source => ({ name, links: to('type', name), rules: [], doubts: [] });
  return [
    ...(grants.type === 'management' ? [{ ...plain('management'), isManagement: true }] : []),
    ...(implicit ? [{ ...plain('its own path'), rules: implicit }] : []),
    ...policies.flatMap((name) =>
      policySource(estate, name, to('policies', `policy ${nameIn(estate.product, name)}`)),
    ),
    ...roles.flatMap(ofRole),
    ...serviceIdentities.map(({ serviceName, datacenters }) => ({
      ...ofTemplate('serviceIdentities', `service identity ${serviceName}`, 'builtin/service', serviceName),
      datacenters,
    })),
    ...nodeIdentities.map(({ nodeName, datacenter }) => ({
      ...ofTemplate('nodeIdentities', `node identity ${nodeName}`, 'builtin/node', nodeName),
      datacenters: datacenter ? [datacenter] : [],
    })),
    ...templatedPolicies.map(({ templateName, templateVariables: { name: of } = {}, datacenters }) => ({
      ...ofTemplate(
        'templatedPolicies',
        `template ${templateName}${of ? ` for ${of}` : ''}`,
        templateName,
        of,
      ),
      datacenters,
    })),
    ...(grants.unknown ?? []).map((name) => unknown(name, to('type', name), 'cannot be read')),
  ];
}

export const sourcesOf = (estate: Estate, holdings: readonly Holding[]): Source[] =>
  holdings.flatMap((holding) => sourcesOfGrants(estate, holding, []));

/** With no datacenter, whether it holds in one that nothing names. */
export const holdsIn = ({ datacenters = [] }: Source, datacenter: string | undefined): boolean =>
  datacenters.length === 0 || (datacenter !== undefined && datacenters.includes(datacenter));

export const bearsOn = ({ types }: Doubt, type: string): boolean => types?.includes(type) ?? true;

/** `role engineers > policy deploy`. */
export const wayTo = ({ links }: Source): string => links.at(-1)?.way.join(' > ') ?? '';
