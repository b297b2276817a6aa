import type { HttpReader } from '../../clients/http/client.ts';
import { coalesce } from '../../core/coalesce.ts';
import { groupBy } from '../../core/group-by.ts';
import { grantOf, type BindingRule } from '../../kinds/binding-rule.ts';
import { oldestFirst, type ClusterObject, type Writer } from '../../kinds/collection.ts';
import { methodKeyOf, type LoginKinds } from './methods.ts';

type Rule = ClusterObject<BindingRule>;

/** Removes the duplicates that a write may have made, and returns the object that is kept. */
export type Deduplicate = (writer: Writer, written: ClusterObject) => Promise<ClusterObject>;

/**
 * After each write of a rule, deletes the twins that other runs, or a lost reply, have made of it. Every run keeps the
 * oldest, so concurrent runs never delete them all.
 */
export function twinRemover(kinds: LoginKinds, existing: readonly Rule[]): Deduplicate {
  const { list, read, remove } = kinds.rules.collection;
  const identityOf = ({ spec }: Rule): string => methodKeyOf(kinds, spec) + grantOf(spec);
  // A rule that was only listed has no `bindType`.
  const known = new Map(existing.filter(({ spec }) => spec.bindType).map((rule) => [rule.id, rule]));
  const methods = new Set<string>();

  async function inFull(client: HttpReader, listed: Rule): Promise<Rule[]> {
    const seen = known.get(listed.id);
    const rule = seen?.revision === listed.revision ? seen : await (read?.(client, listed) ?? listed);
    if (rule) known.set(rule.id, rule);
    return rule ? [rule] : [];
  }

  const findTwins = coalesce(async (client: HttpReader) => {
    const listed = ((await list?.(client, [])) ?? []).filter(({ spec }) =>
      methods.has(methodKeyOf(kinds, spec)),
    );
    const rules = await Promise.all(listed.map((rule) => inFull(client, rule)));
    return groupBy(rules.flat().toSorted(oldestFirst), identityOf);
  });

  return async (writer, written) => {
    known.set(written.id, written);
    methods.add(methodKeyOf(kinds, written.spec));
    const [oldest = written, ...twins] = (await findTwins(writer.client)).get(identityOf(written)) ?? [];
    await Promise.all(twins.map((twin) => remove(writer, twin)));
    return oldest;
  };
}
