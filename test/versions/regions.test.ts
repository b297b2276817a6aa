import { expect, it, onTestFinished, vi } from 'vitest';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import { agent, api, attempt, READ, sync, useCluster } from '../acl/cluster.ts';

useCluster('nomad');

it('A3: a policy is not pruned while a token that is local to another region holds it', async () => {
  const far = await startNomad({ federateWith: agent as Nomad });
  onTestFinished(far.stop);
  await sync({ policies: { held: { rules: READ }, unused: { rules: READ } } });
  const token = { Type: 'client', Policies: ['held'] };
  const { AccessorID } = await vi.waitFor(() => api('POST', 'acl/token?region=secondary', token), 60_000);

  const { outcomes, failures } = await attempt({}, { prune: true });
  expect(outcomes).toEqual(['blocked delete policy held', 'applied delete policy unused']);
  expect(failures[0].message).toContain(`used by token ${AccessorID} in secondary.`);
});
