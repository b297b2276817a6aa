export interface SecretArn {
  /** `partition:region:account` */
  readonly accountRegion: string;
  /** Without the random suffix. */
  readonly name: string;
}

export function parseSecretArn(text: string): SecretArn | undefined {
  const [, name] = /^arn:[^:]+:secretsmanager:[^:]+:\d+:secret:(.+)-\w{6}$/.exec(text) ?? [];
  return name ? { accountRegion: accountRegionOf(text), name } : undefined;
}

/** The account and region of any resource. */
export function accountRegionOf(arn: string): string {
  const [, partition, , region, account] = arn.split(':');
  return `${partition}:${region}:${account}`;
}
