import { nearest } from '../../values/spelling.ts';
import type { Finding, Policy, Rule } from './rule.ts';
import { SyntaxFault } from './scanner.ts';
import { isBlock, parseItems, type Item } from './syntax.ts';

/** The servers match a key in any case. */
export const keyOf = ({ keys: [key = ''] }: Item): string => key.toLowerCase();

export const withKey = (items: readonly Item[], key: string): Item[] =>
  items.filter((item) => keyOf(item) === key);

export const quoted = (word: string): string => JSON.stringify(word.slice(0, 80));

const withoutLines = (key: string, value: unknown): unknown => (key === 'line' ? undefined : value);

/** Turns a policy's items into rules, as the servers' decoder does, and notes each that it cannot. */
export class Reading {
  readonly rules: Rule[] = [];
  readonly findings: Finding[] = [];

  note(severity: Finding['severity'], item: Item, message: string, types?: readonly string[]): void {
    const content = JSON.stringify(item, withoutLines);
    this.findings.push({ severity, line: item.line, message, types, content });
  }

  refuse(item: Item, message: string): void {
    // Its content does not matter, since no server holds it.
    this.findings.push({ severity: 'refused', line: item.line, message, content: message });
  }

  unknown(item: Item, what: string, word: string, known: readonly string[], types: readonly string[]): void {
    const meant = nearest(word, known);
    const message = `Steward knows no ${what} ${quoted(word)}${meant ? `. Did you mean "${meant}"?` : '.'}`;
    this.note('unknown', item, message, types);
  }

  checkKeys(items: readonly Item[], known: readonly string[], types: readonly string[]): void {
    for (const item of items)
      if (!known.includes(keyOf(item))) this.unknown(item, 'key', keyOf(item), known, types);
  }

  /** What is inside a block. A label counts as the key of a block within it. */
  inside(item: Item): readonly Item[] {
    if (item.keys.length > 1) return [{ ...item, keys: item.keys.slice(1) }];
    if (isBlock(item.value)) return item.value.items;
    this.refuse(item, `${quoted(keyOf(item))} must be a block, in { }.`);
    return [];
  }

  /** `TYPE "NAME" { ... }`, or nothing for any other shape. */
  labelled(item: Item): { name: string; items: readonly Item[] } | undefined {
    const [, name, another] = item.keys;
    if (name === undefined || !isBlock(item.value))
      this.refuse(item, `this block needs a name, as in ${keyOf(item)} "NAME" { ... }.`);
    else if (another === undefined) return { name, items: item.value.items };
    else {
      const cause = 'It has a second label, or is JSON with only objects in it: give it a `policy` too.';
      this.note('unknown', item, `the server may misread this block. ${cause}`);
    }
    return undefined;
  }

  /** The last of a key's values is the one that counts. */
  text(items: readonly Item[], key: string): (Item & { value: string }) | undefined {
    let last: (Item & { value: string }) | undefined;
    for (const item of withKey(items, key)) {
      if (typeof item.value === 'string') last = { ...item, value: item.value };
      else this.refuse(item, `${key} must be text, as in ${key} = "read".`);
    }
    return last?.value ? last : undefined;
  }

  refuseLevel(item: Item & { value: string }, levels: readonly string[]): void {
    this.refuse(item, `${quoted(item.value)} is no level of access. Use one of: ${levels.join(', ')}.`);
  }
}

export function readPolicy(text: string, read: (reading: Reading, items: readonly Item[]) => void): Policy {
  const reading = new Reading();
  try {
    read(reading, parseItems(text));
  } catch (error) {
    if (!(error instanceof SyntaxFault)) throw error;
    reading.findings.push({
      severity: 'refused',
      line: error.line,
      message: `${error.message}.`,
      content: text,
    });
  }
  return reading;
}
