import type { Kind } from '../kinds/kind.ts';
import { objectsOf, type Inventory } from './inventory.ts';
import { isOurs } from './ownership/owners.ts';
import { block, stepOf, type AclStep } from './steps.ts';

/** Only one auth method can be the default. Such a switch is turned off on its holder before another gets it. */
export function handOverExclusive(inventory: Inventory, kind: Kind, steps: Map<string, AclStep>): void {
  if (!kind.exclusive) return;
  const { field, title, isOn, turnOff } = kind.exclusive;
  const holder = objectsOf(inventory, kind).find(({ spec }) => isOn(spec));
  const [key, successor] = [...steps].find(([, step]) => step.kind === kind && isOn(step.spec ?? {})) ?? [];
  if (!holder || !key || !successor || holder.key === key) return;
  if (!steps.has(holder.key) && !isOurs(inventory, holder)) {
    const why = `The ${title} is ${holder.name}, which is not ours. Declare that one too, without \`${field}\`.`;
    steps.set(key, block(successor, why));
    return;
  }
  const fields = [{ field, before: true, after: false }];
  const turningOff = steps.get(holder.key) ?? {
    ...stepOf(inventory, { ...holder, current: holder }, { fields }, (writer) => turnOff(writer, holder)),
    spec: holder.spec,
    isCosmetic: true,
  };
  steps.set(holder.key, turningOff);
  successor.needs.push(turningOff);
}
