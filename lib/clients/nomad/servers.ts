import * as z from 'zod';
import type { HttpReader } from '../http/client.ts';
import { listOf } from '../http/reply.ts';

/** All of the federation, this one included. */
export const listRegions = (nomad: HttpReader): Promise<string[]> =>
  nomad.get('/v1/regions', listOf(z.string()));

const members = z.object({
  ServerRegion: z.string(),
  Members: listOf(
    z.object({ Status: z.string(), Tags: z.object({ region: z.string(), build: z.string() }) }),
  ),
});

/** The version of each live server in the region, such as `1.9.7` or `1.10.5+ent`. */
export async function listServerVersions(nomad: HttpReader): Promise<string[]> {
  const { ServerRegion, Members } = await nomad.get('/v1/agent/members', members);
  const live = Members.filter(({ Status, Tags }) => Status === 'alive' && Tags.region === ServerRegion);
  return live.map(({ Tags }) => Tags.build);
}
