import * as z from 'zod';
import * as consul from '../kinds/consul/index.ts';
import { addressOf } from '../kinds/kind.ts';
import * as nomad from '../kinds/nomad/index.ts';
import { suggest } from '../values/spelling.ts';
import { refuse } from '../values/text.ts';

/** In `adopt`, it names the secret that the manifest's credential was in before. */
export const FORMER_CREDENTIAL = 'credential/';

function addresses(prefixes: readonly string[]): z.ZodOptional<z.ZodArray<z.ZodString>> {
  const address = z.string().superRefine((written, context) => {
    if (prefixes.some((prefix) => written.startsWith(prefix) && written !== prefix)) return;
    const kinds = prefixes.map((prefix) => prefix.slice(0, -1));
    refuse(
      context,
      `must be KIND/NAME, as in policy/deploy. ${suggest(written.replace(/\/.*/s, ''), kinds)}`,
    );
  });
  return z.array(address).optional();
}

function ownershipKeys(
  kinds: typeof nomad | typeof consul,
  ...alsoDisowned: string[]
): Record<'adopt' | 'disown', ReturnType<typeof addresses>> {
  const prefixes = Object.values(kinds).map(({ kind }) => addressOf(kind, ''));
  return {
    adopt: addresses([...prefixes, FORMER_CREDENTIAL]).describe(
      'Objects without an owner to take over although they differ from their declarations, each as `KIND/NAME`. After the credential has moved to another secret, also the `credential/DIGEST` that a plan names.',
    ),
    disown: addresses([...prefixes, 'binding-rule/', ...alsoDisowned]).describe(
      'Objects that are no longer declared, to leave in the cluster without an owner, each as `KIND/NAME`.',
    ),
  };
}

export const nomadOwnership = ownershipKeys(nomad, 'host-volume/', 'csi-volume/');
export const consulOwnership = ownershipKeys(consul);
