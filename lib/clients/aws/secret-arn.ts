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

/** The name in a secret's name or ARN. An ARN that ends in a hyphen and six characters is taken to be whole. */
export const secretNameOf = (id: string): string =>
  parseSecretArn(id)?.name ?? id.replace(/^arn:([^:]*:){4}secret:/, '');

/** Whether `id`, a name or an ARN with or without the random suffix, stands for the secret with this ARN. */
export const refersTo = (id: string, arn: string): boolean =>
  [arn, arn.replace(/-\w{6}$/, ''), secretNameOf(arn)].includes(id);

/** Nothing, for a name. */
export const regionOf = (id: string): string | undefined => /^arn:[^:]+:[^:]+:([a-z\d-]+):/.exec(id)?.[1];

/** The account and region of any resource. */
export function accountRegionOf(arn: string): string {
  const [, partition, , region, account] = arn.split(':');
  return `${partition}:${region}:${account}`;
}
