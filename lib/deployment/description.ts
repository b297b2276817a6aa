import type { EventType } from '../../events/outgoing.ts';
import type { EventPattern } from '../../events/parse.ts';
import type { QueueSettings } from '../../events/sqs.ts';
import type { Cluster, Manifest } from '../manifest/cluster.ts';
import type { Site } from '../snapshots/layout.ts';
import type { Reference, AwsSource } from '../values/references.ts';

/** The construct's props that choose which of AWS's events a function gets. */
export interface EventSourceProps {
  readonly autoScalingGroupNames?: readonly string[];
  readonly ec2StateChanges?: boolean;
  readonly spotInterruptions?: boolean;
}

/** The site's values may be known only at deploy time. */
export type GrantOptions = EventSourceProps & { readonly site: Site };

/** IAM actions, without the service's prefix, on one resource. */
export interface Grant {
  readonly service: string;
  readonly actions: readonly string[];
  /** A secret's or parameter's name, a bucket and path, an ARN, what follows the account in an ARN, or `*`. */
  readonly resource: string;
}

export interface RuleDescription {
  readonly constructId: string;
  readonly pattern: EventPattern;
  /** Listens on the `eventBus` prop. AWS sends its own events to the default bus alone. */
  readonly usesEventBus?: boolean;
}

export interface AlarmDescription {
  /** Also its construct id, and its heading in the runbook. */
  readonly name: string;
  /** `errors` is Lambda's own count, which also sees a timeout and a crash. `silence` is no scheduled run finishing. */
  readonly on:
    | 'errors'
    | 'silence'
    | 'dead letters'
    | { readonly metric: string; readonly statistic: 'Sum' | 'Maximum' };
  /** What it means, and what to do. */
  readonly advice: string;
}

/** All that the construct, the build and `--remote` know of a function. Changing a construct id replaces resources. */
export interface FunctionDescription {
  /** Its handler is functions/NAME.ts. */
  readonly name: string;
  readonly constructId: string;
  readonly purpose: string;
  readonly timeoutSeconds: number;
  readonly isNeeded: (manifest: Manifest) => boolean;

  /** The clusters that its job may call. It is granted their credentials, certificates and headers. */
  readonly clusters: (manifest: Manifest) => readonly Cluster[];
  /** What it acts as, where that is not the cluster's `credential`. */
  readonly credential?: (cluster: Cluster) => Reference | undefined;
  /** The other secrets and parameters that it may read. */
  readonly secrets?: (manifest: Manifest) => readonly AwsSource[];
  readonly awsAccess?: (manifest: Manifest, options: GrantOptions) => readonly Grant[];
  /** The services that it calls with no grant, and so only needs a route to. */
  readonly alsoCalls?: readonly string[];

  /** Its own variables, given the minutes between scheduled runs. */
  readonly environment?: (runEvery: number, site: Site) => Readonly<Record<string, string>>;

  /** In a deployment, it first runs after these have run, if the manifest needs them. */
  readonly runsAfter?: readonly FunctionDescription[];
  /** Runs it in each deployment that changes the manifest or an address, and then every `runEvery` or `everyMinutes`. */
  readonly schedule?: { readonly deploymentWaits: boolean; readonly everyMinutes?: number };
  /** With a queue, their events go to it. Without one, each event starts the same run as the schedule. */
  readonly rules?: (manifest: Manifest, options: EventSourceProps) => readonly RuleDescription[];
  readonly queue?: QueueSettings;
  /** A termination hook, for each of `autoScalingGroupNames`. */
  readonly lifecycleHook?: (manifest: Manifest) => { readonly name: string; readonly timeoutSeconds: number };

  /** `steward` is the manifest's name. No alarm is about a single token or volume, so their number never grows. */
  readonly alarms: (steward: string) => readonly AlarmDescription[];
  /** The events that the dashboard counts as its work. */
  readonly workDone: readonly EventType[];
  /** A Logs Insights query of its own log, for the dashboard. */
  readonly query?: { readonly title: string; readonly queryLines: string[] };
}

/** How long a function may finish no run before that raises an alarm, given the minutes between its runs. */
export const minutesOfSilence = (runEvery: number): number => 4 * Math.max(15, runEvery);

export const silenceAlarm = (name: string, lambdaName: string): AlarmDescription => ({
  name,
  on: 'silence',
  advice: `${lambdaName} has stopped finishing its scheduled runs. Check that its EventBridge rule is enabled and that Lambda is not throttling it, then read its log.`,
});
