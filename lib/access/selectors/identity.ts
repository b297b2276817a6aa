/** What a selector can read of a login. A number is a position in a list. */
export type Datum = string | number | readonly string[] | ReadonlyMap<string, Datum>;

/** Fixed fields. Unlike a map of claims, it can be neither searched nor looped over. */
export class Struct extends Map<string, Datum> {}

export const isList = (datum: Datum | undefined): datum is readonly string[] => Array.isArray(datum);
export const isKeyed = (datum: Datum | undefined): datum is ReadonlyMap<string, Datum> =>
  datum instanceof Map;

/** The settings of an auth method that decide which fields its logins have. */
export interface Method {
  readonly type: string;
  readonly config: {
    readonly [setting: string]: unknown;
    readonly claimMappings?: Readonly<Record<string, string>>;
    readonly listClaimMappings?: Readonly<Record<string, string>>;
    readonly enableIamEntityDetails?: boolean;
    readonly iamEntityTags?: readonly string[];
  };
}

interface Source {
  readonly path: readonly [string] | readonly [string, string];
  /** A claim's name or JSON pointer. A field with none is always there, and is given by its own path. */
  readonly claim?: string;
}

export function sourcesOf({ type, config }: Method): Source[] {
  if (type === 'kubernetes')
    return ['namespace', 'name', 'uid'].map((key) => ({ path: ['serviceaccount', key] }));
  if (type === 'aws-iam') {
    const always = ['entity_name', 'entity_id', 'account_id'].map((key): Source => ({ path: [key] }));
    const tags = (config.iamEntityTags ?? []).map((tag): Source => ({ path: ['entity_tags', tag] }));
    return config.enableIamEntityDetails ? [...always, { path: ['entity_path'] }, ...tags] : always;
  }
  const mapped = (group: string, mappings: Readonly<Record<string, string>> = {}): Source[] =>
    Object.entries(mappings).map(([claim, name]) => ({ claim, path: [group, name] }));
  return [...mapped('value', config.claimMappings), ...mapped('list', config.listClaimMappings)];
}

function groupsOf({ type, config }: Method): [name: string, group: Map<string, Datum>][] {
  if (type === 'kubernetes') return [['serviceaccount', new Struct()]];
  if (type === 'aws-iam') return config.enableIamEntityDetails ? [['entity_tags', new Map()]] : [];
  return ['value', 'list'].map((name) => [name, new Map()]);
}

export interface FieldValue {
  readonly path: Source['path'];
  /** Nothing, if the login lacks the claim. */
  readonly value: string | readonly string[] | undefined;
}

export function identityOf(method: Method, fields: readonly FieldValue[]): Struct {
  const groups = new Map(groupsOf(method));
  const identity = new Struct(groups);
  for (const { path, value } of fields) {
    if (value === undefined) continue;
    if (path.length === 1) identity.set(path[0], value);
    else groups.get(path[0])?.set(path[1], value);
  }
  return identity;
}

/** A login that has every field which the method can give, to check selectors against. */
export const fullIdentityOf = (method: Method): Struct =>
  identityOf(
    method,
    sourcesOf(method).map(({ path }) => ({ path, value: path[0] === 'list' ? [''] : '' })),
  );
