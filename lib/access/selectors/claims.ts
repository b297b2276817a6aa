import { isPlainObject } from '../../core/empty.ts';
import { StewardError } from '../../core/errors.ts';
import { sourcesOf, type FieldValue, type Method } from './identity.ts';
import { fieldName, pointerParts, type Product } from './syntax.ts';

function claimAt(claims: unknown, parts: readonly string[]): unknown {
  return parts.reduce((parent, part) => {
    if (Array.isArray(parent)) return /^\d+$/.test(part) ? parent[Number(part)] : undefined;
    return isPlainObject(parent) && Object.hasOwn(parent, part) ? parent[part] : undefined;
  }, claims);
}

/** As Go writes it. */
function asJson(list: readonly unknown[]): string {
  if (list.some((item) => typeof item === 'object' && item !== null)) {
    throw new StewardError('unsupported', 'Cannot tell what text Nomad makes of a list of lists or objects', {
      remedy: 'Map a claim inside it, by a pointer such as /teams/0/name.',
    });
  }
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(list).replaceAll(/[<>&\u2028\u2029]/g, escape);
}

/** Nothing, for a claim that fails the login. */
function asText(claim: unknown, product: Product): string | undefined {
  if (Array.isArray(claim)) return product === 'nomad' ? asJson(claim) : undefined;
  // The servers cut a number down to a 64-bit integer. On x86-64, one that does not fit becomes the lowest.
  if (typeof claim === 'number')
    return String(Math.abs(claim) < 2 ** 63 ? BigInt(Math.trunc(claim)) : -(2n ** 63n));
  return typeof claim === 'string' || typeof claim === 'boolean' ? String(claim) : undefined;
}

export interface Mapped {
  readonly fields: readonly FieldValue[];
  /** The claims that the method reads and the login lacks. */
  readonly missing: readonly string[];
  /** The claims that have a list where text belongs. Nomad 1.11 takes its JSON, and 1.9 refuses the login. */
  readonly listsAsText: readonly string[];
  /** Why the server would refuse these claims, whatever the rules. */
  readonly refusal: string | undefined;
}

/** What a method makes of a login's claims. */
export function mapClaims(product: Product, method: Method, claims: object): Mapped {
  const fields = new Map<string, FieldValue>();
  const missing: string[] = [];
  const listsAsText: string[] = [];
  let refusal: string | undefined;
  for (const { path, claim } of sourcesOf(method)) {
    const field = fieldName(path);
    const name = claim ?? field;
    const parts = name.startsWith('/') ? pointerParts(name) : [name];
    const found = claimAt(claims, claim === undefined ? path : parts) ?? undefined;
    if (found === undefined) {
      missing.push(name);
      if (!fields.has(field)) fields.set(field, { path, value: claim === undefined ? '' : undefined });
      continue;
    }

    const isList = path[0] === 'list';
    const items: unknown[] = isList && Array.isArray(found) ? found : [found];
    const texts = items.map((item) => asText(item, product));
    if (texts.includes(undefined))
      refusal ??= `The claim "${name}" is not ${isList ? 'a list of text' : 'text'}, as ${field} must be.`;
    else if (items.some(Array.isArray)) listsAsText.push(name);
    const value = isList ? texts.flatMap((text) => text || []) : texts[0];

    const other = fields.get(field)?.value;
    if (other !== undefined && JSON.stringify(other) !== JSON.stringify(value)) {
      throw new StewardError('ambiguous', `Two claims are mapped to ${field}, and the server takes either`, {
        remedy: 'Map each claim to a name of its own.',
      });
    }
    fields.set(field, { path, value });
  }
  return { fields: [...fields.values()], missing, listsAsText, refusal };
}
