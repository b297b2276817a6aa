import { digest } from '../core/digest.ts';
import type { AclObject, Spec } from '../kinds/acl-store.ts';
import type { Change, Step } from '../reconcile/plan.ts';
import { compare, type Resolved } from './compare.ts';
import type { Kind } from './kinds.ts';
import type { Found, Survey } from './survey.ts';

/** One object, as the cluster has it. */
export interface Subject {
  readonly kind: Kind;
  readonly name: string;
  readonly current: Found | undefined;
}

export interface AclStep extends Step {
  readonly needs: Step[];
  readonly subject: Subject;
  /** What the object is to be. A deletion has none. */
  readonly spec?: Spec | undefined;
}

/** A step, if there is anything to do, and what the reader should know either way. */
export interface Verdict {
  readonly step?: AclStep | undefined;
  readonly warnings: readonly string[];
}

const nothing = (): Promise<void> => Promise.resolve();

export const isOurs = ({ owner }: Survey, object: Found): boolean => object.owner === owner;

/** Who else owns it. A cluster that this manifest has since renamed is nobody else. */
export function rivalFor(
  { run: { manifest }, cluster }: Survey,
  object: Found | undefined,
): string | undefined {
  const [steward, entry] = object?.owner?.split('/') ?? [];
  const isOther = manifest.clusters.some(({ name }) => name === entry && name !== cluster.name);
  return steward !== manifest.name || isOther ? object?.owner : undefined;
}

/** Whether a step could change what anyone may do. */
export const altersAccess = ({ change: { action, blocked, fields } }: Step): boolean =>
  action !== 'update' ||
  blocked !== undefined ||
  fields.some(({ field }) => !['description', 'owner', 'default'].includes(field));

export function changeOf(survey: Survey, subject: Subject, details: Partial<Change>): Change {
  const { kind, name, current } = subject;
  const action = current ? 'update' : 'create';
  return { cluster: survey.cluster.name, kind: kind.name, name, action, fields: [], ...details };
}

export function blockedStep(survey: Survey, subject: Subject, blocked: string, spec?: Spec): AclStep {
  return { change: changeOf(survey, subject, { blocked }), needs: [], subject, spec, write: nothing };
}

/** Stands for many steps, so that many others can wait for them all without each naming each. */
export const gate = (like: Step, needs: readonly Step[]): Step => ({
  change: { ...like.change, blocked: undefined },
  needs,
  write: nothing,
});

async function put({ kind, name, current }: Subject, spec: Spec): Promise<AclObject> {
  const { collection, detour } = kind;
  const written = await collection.write(name, spec, current);
  const wasDropped =
    written.revision === current?.revision && compare(kind, written.spec, spec, true).length > 0;
  if (!wasDropped || !detour) return written;
  await collection.write(name, detour(spec), current);
  return collection.write(name, spec, current);
}

/** Makes an object what is declared, and ours. `settle` says which object that turned out to be. */
export function converge(
  survey: Survey,
  subject: Subject,
  { spec, secrets }: Resolved,
  settle?: (written: AclObject) => Promise<AclObject>,
): Verdict {
  const { kind, name, current } = subject;
  const { ledger, owner, keyOf } = survey;
  const settings = digest(spec);
  const sent = current?.sent;
  const isAsSent = sent !== undefined && sent.revision === current?.revision && sent.secrets === secrets;
  const differing = compare(kind, current?.spec, spec, isAsSent);
  // Writing the same again would only be ignored again.
  const [ignored, fields] = isAsSent && sent.settings === settings ? [differing, []] : [[], differing];
  const warnings = ignored.map(
    ({ field }) =>
      `${kind.name} ${name}: the server does not keep \`${field}\`. Upgrade it, or remove that key.`,
  );

  const adoption =
    current && !isOurs(survey, current) ? [{ field: 'owner', before: current.owner, after: owner }] : [];
  if (current && fields.length + adoption.length === 0) return { warnings };

  async function write(): Promise<void> {
    if (ledger && current && fields.length === 0) return ledger.enter(current.key, current, current.sent);
    const written = await put(subject, spec);
    const object = (await settle?.(written)) ?? written;
    const record = kind.hides ? { revision: object.revision, settings, secrets } : undefined;
    return ledger?.enter(keyOf(kind.name, object.name), object, record);
  }
  const blocked = current && kind.refuses?.(current.spec, spec);
  const change = changeOf(survey, subject, { fields: [...fields, ...adoption], ...(blocked && { blocked }) });
  return { step: { change, needs: [], subject, spec, write }, warnings };
}

export function deletion(survey: Survey, current: Found, name: string, blocked?: string): AclStep {
  const { kind, key, spec } = current;
  const subject = { kind, name, current };
  const fields = compare(kind, spec);
  return {
    change: changeOf(survey, subject, { action: 'delete', fields, ...(blocked && { blocked }) }),
    needs: [],
    subject,
    async write() {
      await kind.collection.remove(current);
      if (current.owner) await survey.ledger?.strike(key);
    },
  };
}
