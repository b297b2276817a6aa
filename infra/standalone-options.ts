/**
 * The choices that shape a template, each named as its flag of `steward synth`. What may be known only at deployment
 * is left to the template's parameters.
 */
export interface StandaloneOptions {
  readonly vpc?: true;
  readonly vpcEndpoints?: readonly string[];
  /** A lasting label for each group, whose name is a parameter. */
  readonly autoScalingGroups?: readonly string[];
  readonly spotInterruptions?: true;
  readonly ec2StateChanges?: true;
  readonly existingSecrets?: readonly string[];
  readonly encryptionKey?: true;
  /** For each key, its region or `local`. */
  readonly referencedKeys?: readonly string[];
  readonly eventBus?: true;
  readonly alarmTopic?: true;
  readonly alarms?: boolean;
  readonly dashboard?: boolean;
  readonly waitForClusters?: boolean;
  readonly runEvery?: number;
  readonly logRetention?: number;
}

const ON_BY_DEFAULT = new Set(['alarms', 'dashboard', 'waitForClusters']);

const kebabCase = (key: string): string => key.replaceAll(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

function flagOf([key, value]: [string, unknown]): string[] {
  const name = kebabCase(key);
  if (ON_BY_DEFAULT.has(key)) return value === false ? [`--no-${name}`] : [];
  return [value === true ? `--${name}` : `--${name} ${String(value)}`];
}

/** The flags in the one spelling that the Terraform module also derives from its variables, to compare the two. */
export const flagsOf = (options: StandaloneOptions): string[] =>
  Object.entries(options).flatMap(flagOf).toSorted();

const FLAGS_OF_PROPS = {
  autoScalingGroupNames: '--auto-scaling-groups',
  existingSecrets: '--existing-secrets',
  runEvery: '--run-every',
  spotInterruptions: '--spot-interruptions',
  vpc: '--vpc',
  vpcEndpoints: '--vpc-endpoints',
};

/** A message of the construct, for a reader who has flags and no props. */
export const inTermsOfFlags = (message: string): string =>
  Object.entries(FLAGS_OF_PROPS).reduce(
    (text, [prop, flag]) => text.replaceAll(`\`${prop}\``, flag),
    message,
  );
