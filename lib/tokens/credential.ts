import type { Cluster } from '../manifest/cluster.ts';

/** Steward never revokes a token that a person gave it (T6). */
export function adviceOnHandMadeToken({ name, type }: Cluster): string {
  const advice = `The token that you gave Steward for ${name} stays valid. Delete it once nothing else needs it.`;
  if (type === 'nomad') return advice;
  return `${advice} If it is in the servers' configuration (acl.tokens.initial_management or master), remove it there too: a new leader recreates it.`;
}

export const adviceAfterRestore = ({ name }: Cluster): string =>
  `${name} refused its credential and accepted the one before it, as after a snapshot is restored. Run \`steward apply\` and \`steward sweep\`, which replace what was lost.`;
