import { LANGUAGES } from '../../access/policies/languages.ts';
import { shownPath } from '../../core/text-file.ts';
import type { Manifest } from '../cluster.ts';
import type { Path } from './place.ts';

/**
 * A policy fails only when it is written, which is after its review. So its slips are looked for on loading. One that is
 * not certain may be what a later server knows. `fileOf` names the file that a policy's rules came from, if they did.
 */
export function policyFindingsIn(
  { clusters }: Manifest,
  fileOf: (path: Path) => string | undefined,
): { isCertain: boolean; path: Path; message: string }[] {
  return clusters.flatMap(({ name: cluster, type, policies }) =>
    Object.entries<{ rules: unknown }>(policies).flatMap(([name, { rules }]) => {
      if (typeof rules !== 'string') return [];
      const path = ['clusters', cluster, 'policies', name, 'rules'];
      const file = fileOf(path);
      const findings = LANGUAGES[type]
        .parse(rules)
        .findings.filter(({ severity }) => severity !== 'unjudged');
      return findings.map(({ severity, line, message }) => ({
        isCertain: severity === 'refused',
        path,
        message: `at ${file ? `${shownPath(file)}:${line}` : `its line ${line}`}: ${message}`,
      }));
    }),
  );
}
