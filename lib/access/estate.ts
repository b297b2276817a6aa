import { LANGUAGES, type Product } from './policies/languages.ts';
import type { Workload } from './policies/nomad.ts';
import type { Policy, Server } from './policies/rule.ts';

type Datacenters = readonly string[] | undefined;

/** What a token, a role or a binding rule gives, by name. */
export interface Grants {
  /** Nomad's type of token. */
  readonly type?: string | undefined;
  readonly policies?: readonly string[] | undefined;
  readonly roles?: readonly string[] | undefined;
  readonly serviceIdentities?: readonly { serviceName: string; datacenters?: Datacenters }[];
  readonly nodeIdentities?: readonly { nodeName: string; datacenter?: string }[];
  readonly templatedPolicies?: readonly {
    templateName: string;
    templateVariables?: { name?: string | undefined } | undefined;
    datacenters?: Datacenters;
  }[];
  /** What else it has, and Steward cannot look into. */
  readonly unknown?: readonly string[];
}

export interface StoredPolicy {
  readonly name: string;
  /** Absent if they cannot be read. */
  readonly rules?: string | undefined;
  /** Where they are, if they were not read. */
  readonly reference?: string;
  /** Its rules came from a secret, so nothing may quote them. */
  readonly isSecret?: boolean | undefined;
  readonly datacenters?: Datacenters;
  readonly jobAcl?: Workload | undefined;
}

export interface Role extends Grants {
  readonly name: string;
}

export interface Binding {
  /** Tells it from other rules, and is the same after an update. */
  readonly id: string;
  readonly authMethod?: string | undefined;
  readonly selector?: string | undefined;
  readonly bindType?: string | undefined;
  readonly bindName?: string | undefined;
  readonly bindVars?: { name?: string | undefined } | undefined;
}

/** All that decides what a cluster's tokens may do. */
export interface Estate {
  readonly product: Product;
  readonly server: Server;
  /** By `nameIn`. */
  readonly policies: ReadonlyMap<string, StoredPolicy>;
  readonly roles: ReadonlyMap<string, Role>;
  readonly bindings: readonly Binding[];
  /** What a caller with no token has. */
  readonly anonymous: Grants;
  /** It is what a manifest declares, so a policy or role that it lacks may exist all the same. */
  readonly isPartial?: boolean;
}

export const NOMAD_ANONYMOUS: Grants = { policies: ['anonymous'] };

/** Consul's names have no case. */
export const nameIn = (product: Product, name: string): string =>
  product === 'consul' ? name.toLowerCase() : name;

export const byName = <T extends { name: string }>(product: Product, objects: readonly T[]): Map<string, T> =>
  new Map(objects.map((object) => [nameIn(product, object.name), object]));

/** Tells the policies that a holder has, itself or through one of these roles. With no holder, every policy. */
export function heldBy(
  product: Product,
  holder: Grants | undefined,
  roles: readonly Role[],
): (policy: string) => boolean {
  if (!holder) return () => true;
  const known = byName(product, roles);
  const holders = [holder, ...(holder.roles ?? []).map((name) => known.get(nameIn(product, name)))];
  const names = new Set(holders.flatMap((one) => one?.policies ?? []).map((name) => nameIn(product, name)));
  return (policy) => names.has(nameIn(product, policy));
}

const parsed = new WeakMap<StoredPolicy, Policy>();

/** Parsed once, however many hold it. */
export function rulesOf({ product }: Estate, stored: StoredPolicy): Policy | undefined {
  if (stored.rules === undefined) return undefined;
  const policy = parsed.get(stored) ?? LANGUAGES[product].parse(stored.rules);
  parsed.set(stored, policy);
  return policy;
}
