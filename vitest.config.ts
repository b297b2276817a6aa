import { defineConfig } from 'vitest/config';
import { SlowestFirst } from './test/support/slowest-first.ts';

/** The short soak, the check against earlier releases, and slow stories. CI runs them, and `npm test` does not. */
const LONG = [
  'test/soak.test.ts',
  'test/standalone/{new-cluster,terraform}.test.ts',
  'test/truth/*.test.ts',
  'test/releases/*.test.ts',
  'test/acl/bytes.test.ts',
  'test/versions/intentions.test.ts',
  'test/cli/operator-policy.test.ts',
  'test/consul-workloads.test.ts',
  'test/infra/existing-secrets.test.ts',
  'test/infra/new-cluster.test.ts',
  'test/issuing/expiry.test.ts',
  'test/issuing/tls.test.ts',
  'test/nodes/data-disk.test.ts',
  'test/snapshots/{disaster,restore,restore-faults,verify}.test.ts',
  'test/tokens/bootstrap.test.ts',
  'test/snapshots/faults.test.ts',
  'test/infra/snapshots.test.ts',
  'test/versions/older-csi.test.ts',
];

const INSTALL = 'test/sandbox/install.ts';

/** By `--mode`. */
const SUITES = {
  test: { include: ['test/**/*.test.ts'], exclude: LONG, globalSetup: [INSTALL] },
  long: { include: LONG, globalSetup: [INSTALL, 'test/releases/releases.ts'] },
  unit: { include: ['test/unit/**/*.test.ts'] },
};

export default defineConfig(({ mode }) => ({
  test: {
    ...SUITES[mode],
    testTimeout: 120_000,
    hookTimeout: 180_000,
    // Most tests wait on an agent, so more files than cores run well together.
    maxWorkers: 5,
    sequence: { sequencer: SlowestFirst },
    // A worker then loads the CDK and the AWS SDK once, and not for each file.
    isolate: false,
    env: {
      // A dozen agents share the cores, so each spends less on garbage and idle threads.
      GOGC: '400',
      GOMAXPROCS: '1',
      // No test may find the developer's own AWS account.
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_REGION: 'us-east-1',
      AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
    },
  },
}));
