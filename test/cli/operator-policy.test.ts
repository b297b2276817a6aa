import { expect, onTestFinished, test } from 'vitest';
import { bucketsPath } from '../../lib/snapshots/layout.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { policyOf, TASKS, type Task } from '../../scripts/reference/operator-tasks.ts';
import { grantsIn, permits } from '../infra/iam.ts';
import { cliIn } from '../support/steward.ts';

const { read, daily, setUp, login } = TASKS;
const NO_TOKEN = '00000000-0000-0000-0000-000000000000';
const WORDS = {
  REGION: 'us-east-1',
  ACCOUNT: '123456789012',
  NAME: 'prod',
  SECRET: 'theirs',
  PARAMETER: 'their/*',
  BUCKET: 'backups',
  BUS: 'default',
};

/** As a reader of the page would fill it in. */
function grantsOf(task: Task) {
  const text = JSON.stringify(policyOf(task)).replaceAll(/\b[A-Z]+\b/g, (word) => WORDS[word] ?? word);
  return grantsIn(JSON.parse(text));
}

const manifestAt = (address: string) => ({
  name: 'prod',
  clusters: {
    mesh: {
      type: 'consul',
      address,
      credential: { secret: 'prod/mesh/credential' },
      snapshots: {},
      policies: { web: { rules: { parameter: '/their/rules' } } },
      tokens: {
        web: {
          policies: ['web'],
          deliver: [{ secretsManager: { name: 'theirs' } }, { ssmParameter: { name: '/their/token' } }],
        },
      },
    },
  },
});

const ALL = [read, daily, setUp];
/** In the order of a cluster's life. No function is deployed, so a command that invokes one gets no further. */
const COMMANDS: [command: string, tasks: Task[], error?: string][] = [
  ['init mesh', ALL],
  ['apply --create --yes', ALL],
  ['rotate mesh/web --revoke-old', [read, daily]],
  ['sweep', [read, daily]],
  ['snapshot save mesh', [read, daily]],
  ['snapshot save mesh --prune', ALL],
  ['plan --remote', [{ ...daily, statements: daily.statements.slice(0, 1) }], 'There is no function'],
  ['plan', [read]],
  ['status --all', [read]],
  ['audit', [read]],
  ['logins', [read]],
  ['who-can mesh write service/web', [read]],
  ['import', [read]],
  ['exec mesh/web -- true', [read]],
  ['watch --secret prod/mesh/web --to token --once', [read]],
  ['snapshot list mesh', [read]],
  ['snapshot verify mesh', [read, setUp]],
  ['snapshot restore mesh --yes', ALL],
  ['--name prod login mesh/oncall', [login], 'There is no function'],
  ['import --tokens --secrets theirs', ALL],
  ['uninstall mesh --tokens keep --yes', ALL],
];

test('each command makes only the calls that the policies for its task allow', async () => {
  const [consul, aws] = await Promise.all([startConsul(), startAws()]);
  onTestFinished(consul.stop);
  onTestFinished(aws.stop);
  aws.secrets.createSecret({ Name: 'theirs', SecretString: NO_TOKEN });
  aws.s3.createBucket('backups');
  const put = (Name: string, Type: string, Value: string) =>
    aws.parameters.perform('PutParameter', { Name, Type, Value });
  put('/their/rules', 'String', 'service "web" { policy = "write" }');
  put('/their/token', 'SecureString', NO_TOKEN);
  put(`${bucketsPath('prod')}/backups`, 'String', 'backups');
  const env = { ...aws.env, CONSUL_HTTP_TOKEN: consul.token, STEWARD_EVENT_BUS: 'default' };
  const steward = cliIn({ 'steward.yaml': manifestAt(consul.address) }, env);

  for (const [command, tasks, error] of COMMANDS) {
    const { status, stdout, stderr } = await steward(...command.split(' '));
    expect({ status, stderr }, `${command}\n${stdout}${stderr}`).toEqual({
      status: error ? 1 : 0,
      stderr: expect.stringContaining(error ?? ''),
    });
    const grants = tasks.flatMap(grantsOf);
    // Anyone may ask STS who they are.
    const calls = aws.calls.splice(0).filter(({ action }) => action !== 'sts:GetCallerIdentity');
    const refused = calls.filter((call) => !grants.some((grant) => permits(grant, { ...call, context: {} })));
    expect(calls.length, command).toBeGreaterThan(0);
    expect
      .soft(
        refused.map(({ action, resource }) => `${action} ${resource}`),
        command,
      )
      .toEqual([]);
  }
});
