import pMap from 'p-map';
import * as z from 'zod';
import { byName, heldBy, NOMAD_ANONYMOUS, type Estate, type Grants } from '../../access/estate.ts';
import type { HttpReader } from '../http/client.ts';
import { MAX_CONNECTIONS } from '../http/connection.ts';
import { listOf } from '../http/reply.ts';
import { path, tolerate } from '../http/request.ts';
import { listNames, named } from './names.ts';
import { listServerVersions } from './servers.ts';

const jobAcl = z
  .object({ Namespace: z.string(), JobID: z.string(), Group: z.string(), Task: z.string() })
  .transform(({ Namespace, JobID, Group, Task }) =>
    Namespace ? { namespace: Namespace, jobId: JobID, group: Group, task: Task } : undefined,
  );

const policy = z
  .object({ Name: z.string(), Rules: z.string(), JobACL: jobAcl.nullish() })
  .transform(({ Name, Rules, JobACL }) => ({ name: Name, rules: Rules, jobAcl: JobACL ?? undefined }));

const role = z
  .object({ Name: z.string(), Policies: listOf(named) })
  .transform(({ Name, Policies }) => ({ name: Name, policies: Policies.map((one) => one.Name) }));

const listedRule = z.object({ ID: z.string() }).transform(({ ID }) => ID);

const rule = z
  .object({
    ID: z.string(),
    AuthMethod: z.string(),
    Selector: z.string(),
    BindType: z.string(),
    BindName: z.string(),
  })
  .transform((wire) => ({
    id: wire.ID,
    authMethod: wire.AuthMethod,
    selector: wire.Selector,
    bindType: wire.BindType,
    bindName: wire.BindName,
  }));

/** Fails for a client token, to which Nomad would list only its own policies. With `only`, reads just what bears on it. */
export async function readNomadEstate(nomad: HttpReader, only?: Grants): Promise<Estate> {
  async function readEach<T>(routes: readonly string[], reply: z.ZodType<T>): Promise<T[]> {
    const read = (route: string): Promise<T | undefined> =>
      nomad.get(route, reply).catch(tolerate(/ACL (policy|binding rule) not found/i));
    return (await pMap(routes, read, { concurrency: MAX_CONNECTIONS })).filter((one) => one !== undefined);
  }
  const [names, roles, ruleIds, [version]] = await Promise.all([
    listNames(nomad, '/v1/acl/policies'),
    nomad.get('/v1/acl/roles', listOf(role)),
    only ? [] : nomad.get('/v1/acl/binding-rules', listOf(listedRule)),
    listServerVersions(nomad),
  ]);
  const policies = await readEach(
    names.filter(heldBy('nomad', only, roles)).map((name) => path`/v1/acl/policy/${name}`),
    policy,
  );
  return {
    product: 'nomad',
    server: { version },
    policies: byName('nomad', policies),
    roles: byName('nomad', roles),
    bindings: await readEach(
      ruleIds.map((id) => path`/v1/acl/binding-rule/${id}`),
      rule,
    ),
    anonymous: NOMAD_ANONYMOUS,
  };
}
