import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { SANDBOX_ROLE, startAws } from '../../sandbox/aws/stand-in.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { createCertificates } from '../support/certificates.ts';
import { cliIn, folderWith } from '../support/steward.ts';

test("a caller gets the cluster's CA, and no key of Steward's, even from the same bundle", async () => {
  const certificates = await createCertificates();
  const [nomad, aws] = await Promise.all([startNomad({ tls: certificates }), startAws()]);
  onTestFinished(async () => {
    await Promise.all([nomad.stop(), aws.stop(), certificates.stop()]);
  });
  const [ca, cert, key] = ['ca', 'clientCert', 'clientKey'].map((one) =>
    readFileSync(certificates[one], 'utf8'),
  );
  aws.secrets.createSecret({ Name: 'credential', SecretString: nomad.token });
  aws.secrets.createSecret({ Name: 'tls', SecretString: JSON.stringify({ ca: `${ca}${key}`, cert, key }) });
  const apps = {
    type: 'nomad',
    address: nomad.address,
    credential: { secret: 'credential' },
    tls: {
      ...Object.fromEntries(['ca', 'cert', 'key'].map((field) => [field, { secret: 'tls', field }])),
      serverName: certificates.serverName,
    },
    access: { admin: { awsRoles: [SANDBOX_ROLE], type: 'management' } },
  };
  deployFunction(aws, { name: 'prod', clusters: { apps } }, 'issue-token');
  const env = { ...aws.env, XDG_CACHE_HOME: folderWith({}) };
  const login = ['--name', 'prod', 'login', 'apps/admin'];

  const bare = await cliIn({}, env)(...login, '--json');
  expect(bare.stderr).toContain('may need NOMAD_CLIENT_CERT');
  expect(readFileSync(JSON.parse(bare.stdout).variables.NOMAD_CACERT, 'utf8')).toBe(ca);

  const own = { NOMAD_CLIENT_CERT: certificates.clientCert, NOMAD_CLIENT_KEY: certificates.clientKey };
  const steward = cliIn({}, { ...env, ...own });
  expect(await steward(...login, '--', await findProgram('nomad'), 'job', 'status')).toMatchObject({
    status: 0,
  });
});
