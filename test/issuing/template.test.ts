import { readFileSync } from 'node:fs';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountPrincipal } from 'aws-cdk-lib/aws-iam';
import { expect, test } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { ACCOUNT, manifestWith, REGION, synthesize } from '../infra/synthesize.ts';

const access = { oncall: { awsRoles: ['arn:aws:iam::210987654321:role/Ops'], policies: ['read'] } };
const inVpc = (keys, extend?) =>
  synthesize((scope) => ({ manifest: manifestWith(keys), vpc: new Vpc(scope, 'Vpc'), vpcEndpoints: true }), {
    extend,
    env: { account: ACCOUNT, region: REGION },
  });

test("`access` adds a function that reads only its cluster's credential, a route to STS, and alarms", () => {
  const { ofType } = inVpc({ access }, (steward) => steward.grantLogin(new AccountPrincipal('210987654321')));
  const { Statement } = ofType('AWS::IAM::Policy').find(({ id }) => id.includes('IssueToken')).Properties
    .PolicyDocument;
  expect(Statement.flatMap(({ Action }) => Action).filter((action) => !/^(ec2|logs):/.test(action))).toEqual([
    'events:PutEvents',
    'secretsmanager:GetSecretValue',
  ]);
  expect(JSON.stringify(ofType('AWS::EC2::VPCEndpoint'))).toContain(`${REGION}.sts`);
  expect(ofType('AWS::Lambda::Permission').filter(({ id }) => id.includes('IssueToken'))).toMatchObject([
    { Properties: { Action: 'lambda:InvokeFunction', Principal: '210987654321' } },
  ]);
  const runbook = readFileSync(packagePath('docs/operate/runbook.md'), 'utf8');
  for (const { Properties } of ofType('AWS::CloudWatch::Alarm'))
    expect(runbook).toMatch(new RegExp(`^### .*${Properties.AlarmName.replace('steward-prod-', '')}`, 'm'));
});

test('without `access` there is none of that, and nothing to grant', () => {
  const { template } = inVpc({}, (steward) =>
    expect(() => steward.grantLogin(new AccountPrincipal(ACCOUNT))).toThrow(/has no `access`/),
  );
  expect(JSON.stringify(template)).not.toMatch(/IssueToken|issue-token|\.sts"/);
});
