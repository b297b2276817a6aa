import { shownPath } from '../../core/text-file.ts';
import { parseRules, type Rule } from '../../kinds/policy-rules.ts';
import { nearest } from '../../values/spelling.ts';
import type { Manifest } from '../cluster.ts';
import type { Path } from './place.ts';

/** A policy fails only when it is written, which is after its review. So its slips are looked for on loading. */

const words = (text: string): string[] => text.trim().split(/\s+/);

interface Vocabulary {
  /** What may stand at the top. */
  readonly resources: readonly string[];
  readonly keys: readonly string[];
  readonly levels: readonly string[];
  readonly capabilities: readonly string[];
}

/** From acl/policy.go of each product. */
const VOCABULARIES: Record<'nomad' | 'consul', Vocabulary> = {
  nomad: {
    resources: words('namespace node_pool host_volume agent node operator sentinel quota plugin'),
    keys: words('policy capabilities'),
    levels: words('deny read list write scale'),
    capabilities: words(`
      deny list read write delete destroy mount-readonly mount-readwrite list-jobs parse-job read-job submit-job
      dispatch-job read-logs read-fs alloc-exec alloc-node-exec alloc-lifecycle sentinel-override csi-register-plugin
      csi-write-volume csi-read-volume csi-list-volume csi-mount-volume host-volume-create host-volume-register
      host-volume-read host-volume-write host-volume-delete list-scaling-policies read-scaling-policy read-job-scaling
      scale-job submit-recommendation register-job revert-job deregister-job purge-job evaluate-job plan-job
      tag-job-version stable-job fail-deployment pause-deployment promote-deployment unblock-deployment
      cancel-deployment set-alloc-health-deployment gc-allocation pause-allocation force-periodic-job
      delete-service-registration snapshot-save license-read keyring-rotate keyring-read keyring-delete sentinel-read
      sentinel-submit sentinel-delete`),
  },
  consul: {
    resources: [
      ...words('acl keyring operator mesh peering'),
      ...words('agent event identity key namespace node partition query service session').flatMap((name) => [
        name,
        `${name}_prefix`,
      ]),
    ],
    keys: words('policy intentions acl keyring operator mesh peering code enforcementlevel'),
    levels: words('deny read list write'),
    capabilities: [],
  },
};

interface Finding {
  /** Otherwise a later server may know what Steward does not. */
  readonly isCertain: boolean;
  readonly line: number;
  readonly message: string;
}

function checkRule(
  { blocks, key, value, line }: Rule,
  { resources, keys, levels, capabilities }: Vocabulary,
): Finding | undefined {
  function unknown(what: string, word: string, known: readonly string[]): Finding | undefined {
    // HCL matches a key in any case.
    if (known.includes(word.toLowerCase())) return undefined;
    const meant = nearest(word, known);
    return {
      isCertain: false,
      line,
      message: `Steward knows no ${what} "${word}"${meant ? `. Did you mean "${meant}"?` : '.'}`,
    };
  }
  const unknownName =
    unknown('rule', blocks[0]?.[0] ?? key, resources) ??
    (blocks.length > 0 ? unknown('key', key, keys) : undefined);
  if (unknownName) return unknownName;
  if (key === 'capabilities') return unknown('capability', value, capabilities);
  // Deeper blocks are Nomad's variables and Sentinel's code, which have no level that a server checks.
  if (blocks.length > 1 || value === '' || levels.includes(value.toLowerCase())) return undefined;
  return {
    isCertain: true,
    line,
    message: `"${value}" is no level of access. Use one of: ${levels.join(', ')}.`,
  };
}

function checkRules(text: string, vocabulary: Vocabulary): Finding[] {
  const { rules = [], fault } = parseRules(text) ?? {};
  if (fault) return [{ isCertain: true, line: fault.line, message: `${fault.message}.` }];
  return rules.flatMap((rule) => checkRule(rule, vocabulary) ?? []);
}

/** `fileOf` names the file that a policy's rules came from, if they did. */
export function policyFindingsIn(
  { clusters }: Manifest,
  fileOf: (path: Path) => string | undefined,
): { isCertain: boolean; path: Path; message: string }[] {
  return clusters.flatMap(({ name: cluster, type, policies }) =>
    Object.entries<{ rules: unknown }>(policies).flatMap(([name, { rules }]) => {
      if (typeof rules !== 'string') return [];
      const path = ['clusters', cluster, 'policies', name, 'rules'];
      const file = fileOf(path);
      return checkRules(rules, VOCABULARIES[type]).map(({ isCertain, line, message }) => ({
        isCertain,
        path,
        message: `at ${file ? `${shownPath(file)}:${line}` : `its line ${line}`}: ${message}`,
      }));
    }),
  );
}
