export const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** The many ways in which people and servers spell "nothing". `false` and `0` are values. */
export function isEmpty(value: unknown): boolean {
  if (Array.isArray(value) || isPlainObject(value)) return Object.keys(value).length === 0;
  return value === undefined || value === null || value === '';
}

export function withoutEmpty<T extends object>(values: T): Partial<T> {
  const kept: Partial<T> = { ...values };
  for (const key in kept) if (isEmpty(kept[key])) delete kept[key];
  return kept;
}
