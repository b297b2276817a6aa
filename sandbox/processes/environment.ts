export type Environment = Readonly<Record<string, string>>;

const INHERITED = new Set(['PATH', 'HOME', 'LANG', 'GOGC', 'GOMAXPROCS']);

/** Enough to run a program, and none of the user's credentials, clusters or proxies. */
export function cleanEnvironment(): Environment {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.has(name));
  return {
    ...Object.fromEntries(inherited),
    CHECKPOINT_DISABLE: '1', // HashiCorp's check for updates
    AWS_EC2_METADATA_DISABLED: 'true',
  };
}

/** Points every AWS SDK at `endpoint`, and at nothing else. */
export function awsEnvironment(endpoint: string, region: string): Environment {
  return {
    AWS_ACCESS_KEY_ID: 'sandbox',
    AWS_SECRET_ACCESS_KEY: 'sandbox',
    AWS_REGION: region,
    AWS_DEFAULT_REGION: region, // The first version of the AWS CLI reads no other.
    AWS_ENDPOINT_URL: endpoint,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
  };
}
