import { dirname, resolve } from 'node:path';
import type * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { StewardError } from '../../core/errors.ts';
import { resolveArgument, shownPath } from '../../core/text-file.ts';
import type { Manifest } from '../cluster.ts';
import { scheduleWarningsIn } from '../schedule-warnings.ts';
import { manifestSchema } from '../schema.ts';
import { withBases } from './extends.ts';
import { Normaliser, type Diagnostic } from './normalise.ts';
import { pathKey, type Path, type Place, type Source } from './place.ts';
import { policyFindingsIn } from './policy-checks.ts';
import { selectorFaultsIn } from './selector-checks.ts';
import { readSource } from './source.ts';

const MAX_ERRORS_SHOWN = 100;
const KINDS: Record<string, string> = {
  array: 'a list',
  boolean: 'true or false',
  int: 'a whole number',
  number: 'a number',
  object: 'keys and values',
  record: 'keys and values',
  string: 'text',
};

export interface LoadedManifest {
  readonly manifest: Manifest;
  /** The manifest in its usual spelling, with the files that it names copied in: what a deployment carries. */
  readonly document: unknown;
  readonly warnings: readonly string[];
  /** One message for each secret that a deployment cannot carry. */
  readonly localSecrets: readonly string[];
}

/** Messages for the issues that have none in their schema. None quotes the value, which may be a secret. */
function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is missing. Add it.';
  if (issue.code === 'invalid_type' && !issue.path?.length)
    return 'must be keys and values, in YAML or JSON.';
  if (issue.code === 'invalid_type') return `must be ${KINDS[issue.expected] ?? issue.expected}.`;
  if (issue.code === 'invalid_value') return `must be one of: ${issue.values.join(', ')}.`;
  if (issue.code === 'invalid_key') return `has a name that ${issue.issues[0]?.message}`;
  if (issue.code === 'too_big')
    return `must be at most ${issue.maximum}${issue.origin === 'string' ? ' characters' : ''}.`;
  return undefined;
}

/** Of a value that may be a list or a map, the faults that it has as the one which it is. */
function inFormWritten(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const isOtherForm = (one: z.core.$ZodIssue): boolean =>
    one.code === 'invalid_type' && one.path.length === 0 && ['array', 'record'].includes(one.expected);
  const [faults, ...others] = issue.errors.filter((errors) => !errors.some(isOtherForm));
  if (!faults || others.length > 0) return [issue];
  return faults.map((fault) => ({ ...fault, path: [...issue.path, ...fault.path] }));
}

function formatDiagnostic({ place: { path, source, written }, message }: Diagnostic): string {
  const line = source.lineOf(written);
  return `${shownPath(source.file)}${line ? `:${line}` : ''}: ${toDotPath(path) || 'The manifest'} ${message}`;
}

const formatSome = (all: readonly Diagnostic[]): string[] =>
  all.slice(0, MAX_ERRORS_SHOWN).map(formatDiagnostic);

/** What a token named `anonymous` was probably meant to be. */
const ANONYMOUS = {
  consul: "the cluster's `anonymousToken`",
  nomad: 'a policy named `anonymous`',
};

const anonymousTokensIn = ({ clusters }: Manifest): { path: string[]; message: string }[] =>
  clusters.flatMap(({ name, type, tokens }) =>
    Object.keys(tokens)
      .filter((key) => key.toLowerCase() === 'anonymous')
      .map((key) => ({
        path: ['clusters', name, 'tokens', key],
        message: `is an ordinary token, and gives callers without one nothing. For that, declare ${ANONYMOUS[type]}. Otherwise rename it.`,
      })),
  );

/** Reads a manifest from a YAML or JSON file, or takes it as an object. Throws one error that lists every fault. */
export function loadManifest(
  input: string | object,
  env: NodeJS.ProcessEnv = process.env,
  { checksPolicies = true, relativePaths = false } = {},
): LoadedManifest {
  const source: Source =
    typeof input === 'string'
      ? readSource(resolveArgument(input), 'yaml')
      : { file: resolve('manifest'), data: input, lineOf: () => undefined };
  const root: Place = { path: [], source, written: [] };
  const normaliser = new Normaliser(env, relativePaths ? dirname(source.file) : undefined);
  const document = normaliser.normalise(manifestSchema, withBases(source), root);
  const parsed = manifestSchema.safeParse(document, { error: explain });
  const located = ({ path, message }: { path: Path; message: string }): Diagnostic => ({
    place: normaliser.placeOf(path) ?? root,
    message,
  });
  const issues = (parsed.error?.issues ?? [])
    .flatMap(inFormWritten)
    .filter(({ path }) => !normaliser.isInIncomplete(path));
  const findings =
    parsed.success && checksPolicies ? policyFindingsIn(parsed.data, (path) => normaliser.fileOf(path)) : [];

  const errors = [
    ...normaliser.errors,
    ...[...issues, ...findings.filter(({ isCertain }) => isCertain)].map(located),
    ...(parsed.success && checksPolicies ? selectorFaultsIn(parsed.data, document) : []).map(located),
  ];
  if (!parsed.success || errors.length > 0) {
    // A key that a file's product ignores may be why another is missing.
    const paths = new Set(errors.map(({ place }) => pathKey(place.path)));
    errors.push(...normaliser.warnings.filter(({ place }) => paths.has(pathKey(place.path.slice(0, -1)))));
    const lines = formatSome(errors);
    if (errors.length > lines.length) lines.push(`... and ${errors.length - lines.length} more.`);
    throw new StewardError('invalid-manifest', lines.join('\n'));
  }
  const warnings = [...anonymousTokensIn(parsed.data), ...scheduleWarningsIn(parsed.data), ...findings];
  const message = 'is a secret, and would be written into the deployment. Give it as { secret: NAME }.';
  return {
    manifest: parsed.data,
    document,
    warnings: formatSome([...normaliser.warnings, ...warnings.map(located)]),
    localSecrets: formatSome(normaliser.localSecrets.map((place) => ({ place, message }))),
  };
}
