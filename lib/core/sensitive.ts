export const MASK = '(sensitive)';

/** A secret value. Printed, logged or serialised, it shows only a mask. */
export class Sensitive {
  readonly #value: string;

  constructor(value: string) {
    this.#value = value;
  }

  reveal(): string {
    return this.#value;
  }

  toString(): string {
    return MASK;
  }

  toJSON(): string {
    return MASK;
  }
}

/** Stands in a plan for any secret. */
export const MASKED = new Sensitive('');

/** JSON with the secrets in it revealed, and those secrets, for whoever must scrub them from a reply. */
export function revealAsJson(value: unknown): { json: string; secrets: Sensitive[] } {
  const secrets: Sensitive[] = [];
  const json = JSON.stringify(value, function (this: Record<string, unknown>, key, serialised: unknown) {
    const original = this[key];
    if (!(original instanceof Sensitive)) return serialised;
    secrets.push(original);
    return original.reveal();
  });
  return { json, secrets };
}
