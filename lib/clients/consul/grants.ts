import * as z from 'zod';
import { groupBy } from '../../core/group-by.ts';
import { listOf } from '../http/reply.ts';

/** What Consul lets both tokens and roles carry. */
export interface ConsulGrants {
  readonly policies: readonly string[];
  readonly serviceIdentities: readonly { serviceName: string; datacenters: readonly string[] }[];
  readonly nodeIdentities: readonly { nodeName: string; datacenter: string }[];
  readonly templatedPolicies: readonly {
    templateName: string;
    templateVariables?: { name: string } | undefined;
    datacenters: readonly string[];
  }[];
}

/** An older server refuses a field that it does not know even when it is empty, so nothing empty is sent. */
export const unlessEmpty = <T>(items: readonly T[]): readonly T[] | undefined =>
  items.length > 0 ? items : undefined;

/** Entries that differ only in their datacenters, as one that holds wherever any of them does. None means all. */
function mergeAlike<Entry extends { datacenters: readonly string[] }>(
  entries: readonly Entry[],
  identityOf: (entry: Entry) => string,
): Entry[] {
  return [...groupBy(entries, identityOf).values()].flatMap((alike) => {
    const isEverywhere = alike.some(({ datacenters }) => datacenters.length === 0);
    const datacenters = isEverywhere ? [] : [...new Set(alike.flatMap((entry) => entry.datacenters))];
    return alike[0] ? [{ ...alike[0], datacenters }] : [];
  });
}

/** Consul would merge them itself, but its releases disagree on how, and the later ones lose a grant on the way. */
const merged = (grants: ConsulGrants): ConsulGrants => ({
  ...grants,
  serviceIdentities: mergeAlike(grants.serviceIdentities, ({ serviceName }) => serviceName),
  templatedPolicies: mergeAlike(grants.templatedPolicies, ({ templateName, templateVariables }) =>
    JSON.stringify([templateName, templateVariables?.name]),
  ),
});

/** The grants of a token or a role, as Consul takes them. */
export function grantsToWire(grants: ConsulGrants): object {
  const { policies, serviceIdentities, nodeIdentities, templatedPolicies } = merged(grants);
  return {
    Policies: unlessEmpty(policies.map((Name) => ({ Name }))),
    ServiceIdentities: unlessEmpty(
      serviceIdentities.map(({ serviceName, datacenters }) => ({
        ServiceName: serviceName,
        Datacenters: unlessEmpty(datacenters),
      })),
    ),
    NodeIdentities: unlessEmpty(
      nodeIdentities.map(({ nodeName, datacenter }) => ({ NodeName: nodeName, Datacenter: datacenter })),
    ),
    TemplatedPolicies: unlessEmpty(
      templatedPolicies.map(({ templateName, templateVariables, datacenters }) => ({
        TemplateName: templateName,
        TemplateVariables: templateVariables && { Name: templateVariables.name },
        Datacenters: unlessEmpty(datacenters),
      })),
    ),
  };
}

export const links = listOf(z.object({ Name: z.string() }).transform(({ Name }) => Name));

const Datacenters = listOf(z.string());
const variables = z.object({ Name: z.string().optional(), name: z.string().optional() }).nullish();

/** The grant fields of a token or a role in Consul's replies. */
export const wireGrants = z.object({
  Policies: links,
  ServiceIdentities: listOf(z.object({ ServiceName: z.string(), Datacenters })),
  NodeIdentities: listOf(z.object({ NodeName: z.string(), Datacenter: z.string() })),
  TemplatedPolicies: listOf(
    z.object({ TemplateName: z.string(), TemplateVariables: variables, Datacenters }),
  ),
});

export function grantsFromWire(wire: z.output<typeof wireGrants>): ConsulGrants {
  return {
    policies: wire.Policies,
    serviceIdentities: wire.ServiceIdentities.map((one) => ({
      serviceName: one.ServiceName,
      datacenters: one.Datacenters,
    })),
    nodeIdentities: wire.NodeIdentities.map((one) => ({
      nodeName: one.NodeName,
      datacenter: one.Datacenter,
    })),
    templatedPolicies: wire.TemplatedPolicies.map((one) => {
      const name = one.TemplateVariables?.Name ?? one.TemplateVariables?.name;
      return {
        templateName: one.TemplateName,
        datacenters: one.Datacenters,
        ...(name && { templateVariables: { name } }),
      };
    }),
  };
}

/** One line for each grant, the same however it is split, sorted or cased. */
export function describeGrants(grants: ConsulGrants): string[] {
  const { policies, serviceIdentities, nodeIdentities, templatedPolicies } = merged(grants);
  const inEach = (grant: string, datacenters: readonly string[]): string[] =>
    datacenters.length > 0 ? datacenters.map((datacenter) => `${grant} in ${datacenter}`) : [grant];
  const lines = [
    ...policies.map((name) => `policy ${name.toLowerCase()}`),
    ...serviceIdentities.flatMap(({ serviceName, datacenters }) =>
      inEach(`service ${serviceName}`, datacenters),
    ),
    ...nodeIdentities.flatMap(({ nodeName, datacenter }) => inEach(`node ${nodeName}`, [datacenter])),
    ...templatedPolicies.flatMap(({ templateName, templateVariables, datacenters }) =>
      inEach(
        `template ${templateName}${templateVariables ? ` for ${templateVariables.name}` : ''}`,
        datacenters,
      ),
    ),
  ];
  return [...new Set(lines)].toSorted();
}
