// What a cluster has gained since a snapshot, as far as it dates things. Consul does not date its keys.

import * as z from 'zod';
import type { HttpReader } from '../../clients/http/client.ts';
import { EVERYWHERE } from '../../clients/nomad/namespaces.ts';
import { throwIfFailed } from '../../core/failure.ts';
import type { Cluster, NomadCluster } from '../../manifest/cluster.ts';
import type { Reader } from '../../run/run.ts';
import { classOf } from '../../tokens/directory.ts';
import { readHoldings } from '../../tokens/holdings.ts';
import { qualified } from '../../volumes/common/step.ts';
import { readInventory } from '../../volumes/host/inventory.ts';
import { hasHostVolumes, openCluster } from '../../volumes/plan.ts';

export interface Loss {
  /** As people say it: `job`, `host volume`. */
  readonly kind: string;
  readonly name: string;
}

interface Dated extends Loss {
  readonly time: number;
}

const nanoseconds = z.number().transform((time) => time / 1e6);
const job = z.object({
  Namespace: z.string(),
  ID: z.string(),
  ParentID: z.string().optional(),
  SubmitTime: nanoseconds,
});
const variable = z.object({ Namespace: z.string(), Path: z.string(), ModifyTime: nanoseconds });

/** A periodic or parameterized job stands for its children. */
const listJobs = (nomad: HttpReader): Promise<Dated[]> =>
  nomad.list(
    '/v1/jobs',
    job,
    ({ Namespace, ID, ParentID, SubmitTime: time }) =>
      ParentID ? undefined : { kind: 'job', name: qualified(Namespace, ID), time },
    EVERYWHERE,
  );

const listVariables = (nomad: HttpReader): Promise<Dated[]> =>
  nomad.list(
    '/v1/vars',
    variable,
    ({ Namespace, Path, ModifyTime: time }) =>
      Path.startsWith('nomad-steward/')
        ? undefined
        : { kind: 'variable', name: qualified(Namespace, Path), time },
    EVERYWHERE,
  );

async function listVolumes(reader: Reader, cluster: NomadCluster): Promise<Dated[]> {
  if (!hasHostVolumes(cluster)) return [];
  const { byId, failures } = await readInventory(await openCluster(reader, cluster, false));
  throwIfFailed(failures);
  return [...byId.values()].map(({ namespace, name, hostPath, createdAt: time }) => ({
    kind: 'host volume',
    name: `${qualified(namespace, name)} (${hostPath})`,
    time,
  }));
}

async function listHandMadeTokens(reader: Reader, cluster: Cluster): Promise<Dated[]> {
  const { list } = await readHoldings(reader, cluster);
  return list((token) =>
    classOf(reader, token) === 'hand-made'
      ? { kind: 'hand-made token', name: token.name || token.accessor, time: token.createdAt }
      : undefined,
  );
}

export async function findLosses(reader: Reader, cluster: Cluster, since: number): Promise<Loss[]> {
  const client = await reader.connect(cluster);
  const lists = await Promise.all([
    ...(cluster.type === 'nomad'
      ? [listJobs(client), listVariables(client), listVolumes(reader, cluster)]
      : []),
    listHandMadeTokens(reader, cluster),
  ]);
  return lists.flat().flatMap(({ time, ...loss }) => (time > since ? loss : []));
}
