import { keyOf, type Existing, type Kind } from '../kinds/kind.ts';
import { sectionsOf } from '../manifest/acl.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Change } from '../reconcile/plan.ts';
import { planWrites } from '../sync/decide.ts';
import { declaredIn, type Declarations } from '../sync/declared.ts';
import type { Observed } from '../sync/desired.ts';
import { Ledger } from '../sync/ownership/ledger.ts';
import { planPruning } from '../sync/prune.ts';
import { usesByDeclaredTokens } from '../sync/uses.ts';
import { withReferencesAsText } from '../values/references.ts';
import { markObjectsSince } from './marks.ts';

/** Steward keeps a cluster as its manifest says, so an earlier manifest can stand for the cluster. */
export function observeManifest(base: Cluster | undefined, declarations: Declarations): Observed {
  const { owner } = declarations;
  const objects = new Map<string, Existing>();
  function add(kind: Kind, name: string, declaration: object): void {
    const key = keyOf(kind, name);
    const spec = withReferencesAsText(declaration);
    const parts = kind.shared?.partsOf(spec).toSorted();
    objects.set(key, { id: name, name, created: objects.size, revision: 0, spec, kind, key, owner, parts });
  }
  for (const { kind, name, spec, rules = [] } of declaredIn(base ? sectionsOf(base) : []).values()) {
    add(kind, name, spec);
    for (const rule of rules) add(declarations.rules, String(objects.size), rule);
  }
  const desired = [...declarations.declared.values()].map((declared) => ({
    ...declared,
    current: objects.get(declared.key),
    spec: withReferencesAsText(declared.spec),
  }));
  const ledger = new Ledger(declarations);
  return { ...declarations, objects, desired, ledger, lacking: new Map(), unread: new Set(), now: 0 };
}

/** What a plan would show. Links go unchecked, since they may lead to hand-made objects. */
export function diffObjects(base: Cluster | undefined, declarations: Declarations): Change[] {
  const observed = observeManifest(base, declarations);
  const uses = usesByDeclaredTokens(observed, observed.cluster);
  const { steps, arrange } = planWrites(observed, undefined, (writes) => planPruning(observed, uses, writes));
  markObjectsSince(base, observed, steps);
  return arrange().map(({ change }) => change);
}
