import { StewardError } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';
import { isTokenShaped } from '../values/token-shape.ts';

export const isBareToken = (value: Sensitive, token: Sensitive): boolean =>
  value.reveal().trim() === token.reveal();

/** A value with `token` in place of the one that it was, and any line break kept. Refuses all other values (M1). */
export function replaceBareToken(
  place: string,
  value: Sensitive,
  token: Sensitive,
  remedy: string,
): Sensitive {
  const old = value.reveal().trim();
  if (isTokenShaped(old)) return new Sensitive(value.reveal().replace(old, token.reveal()));
  throw new StewardError(
    'unusable-secret',
    `Steward leaves ${place} as it is, since it is not a bare token`,
    {
      remedy,
    },
  );
}
