import { describeWorkload } from '../../access/holders.ts';
import { workloadAt } from '../../access/policies/nomad.ts';
import { SEPARATOR } from '../../access/policies/rule.ts';
import type { VariablePath } from '../../clients/nomad/variables.ts';
import { isEmpty } from '../../core/empty.ts';
import { inAws, referencesIn, titleOf } from '../../values/references.ts';
import type { Edit } from '../widening.ts';

/** Who learns a secret by its being copied into an item. A plan cannot tell another secret from a new version of the same. */
export function sharesSecret(
  { field, after }: Edit,
  _isNew: boolean,
  declared: VariablePath & { items: object; maskedItems?: object },
): string | undefined {
  if (isEmpty(after) || !field.startsWith('items')) return undefined;
  const item = field.slice('items.'.length);
  const isNamed = Object.hasOwn(declared.items, item);
  const secrets = referencesIn(declared)
    .filter(({ path }) => (isNamed ? path.join('.') === field : path[0] === 'itemsFrom'))
    .flatMap(({ reference }) => (inAws(reference) ? titleOf(reference) : []));
  if (secrets.length === 0) return undefined;
  const workload = workloadAt(declared.namespace + SEPARATOR + declared.path);
  const readers = 'whoever may read this variable';
  const who = workload ? `${describeWorkload(workload)} and ${readers}` : readers;
  const mayBeFromFile = !isNamed && Object.hasOwn(declared.maskedItems ?? {}, item);
  const gains = workload ? 'gain' : 'gains';
  return `${who} ${mayBeFromFile ? 'may gain' : gains} a value of ${secrets.join(' or ')}`;
}
