import { isEmpty } from '../core/empty.ts';
import { Sensitive } from '../core/sensitive.ts';

/**
 * What a later server holds and the manifest has no key for. A write would drop it, so it is read into the spec, for
 * the plan to show. It is masked, since it may be a secret.
 */
export class UnknownSetting extends Sensitive {
  /** Whether it is a reason to write, or only something that a write would drop. */
  readonly isDrift: boolean;

  constructor(value: unknown, { isDrift }: { isDrift: boolean }) {
    super(JSON.stringify(value));
    this.isDrift = isDrift;
  }
}

export type ReadUnknown = (name: string, value: unknown) => UnknownSetting | undefined;

/** What says which object a reply is, and what the servers derive from its settings. */
const NOT_SETTINGS =
  /^(ID|Name|Namespace|Partition|Hash|(Create|Modify)(Index|Time)|RulesJSON|ClientSecret)$/;

/** A field of a Go struct. Zero means unset, and the server may have filled it in, so that no write would remove it. */
export const unknownField: ReadUnknown = (name, value) =>
  !value || isEmpty(value) || NOT_SETTINGS.test(name)
    ? undefined
    : new UnknownSetting(value, { isDrift: false });

/** A key of a map that is stored as it was sent. Someone set it, even if to `false`. */
export const unknownKey: ReadUnknown = (_name, value) =>
  isEmpty(value) ? undefined : new UnknownSetting(value, { isDrift: true });
