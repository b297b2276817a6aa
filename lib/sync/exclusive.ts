import type { NamedKind } from '../kinds/kind.ts';
import { isOurs, objectsOf, type AclInventory } from './inventory.ts';
import { block, stepOf, type AclStep } from './steps.ts';

/** Only one auth method can be the default. Such a switch is turned off on its holder before another gets it. */
export function handOverExclusive(
  inventory: AclInventory,
  kind: NamedKind,
  steps: Map<string, AclStep>,
): void {
  if (!kind.exclusive) return;
  const { field, title, isOn, turnOff } = kind.exclusive;
  const [key, successor] =
    [...steps].find(([, step]) => step.kind === kind && step.spec && isOn(step.spec)) ?? [];
  const current = objectsOf(inventory, kind).find(({ spec }) => isOn(spec));
  if (!key || !successor || !current || current.key === key) return;
  if (!steps.has(current.key) && !isOurs(inventory, current)) {
    const why = `The ${title} is ${current.name}, which is not ours. Declare that one too, without \`${field}\`.`;
    steps.set(key, block(successor, why));
    return;
  }
  const fields = [{ field, before: true, after: false }];
  const turningOff = steps.get(current.key) ?? {
    ...stepOf(inventory, { ...current, current }, { fields }, () => turnOff(inventory, current)),
    spec: current.spec,
  };
  steps.set(current.key, turningOff);
  successor.needs.push(turningOff);
}
