import { generateKeyPairSync } from 'node:crypto';
import { SignJWT } from 'jose';
import * as z from 'zod';
import { hasCode } from '../../lib/core/errors.ts';
import { reportSchema } from '../../lib/reconcile/result.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { showSteward } from './command-line.ts';
import { verify, type DemoContext } from './context.ts';

const ISSUER = 'https://ci.example.com';

const loginReply = z.object({ Type: z.string(), Roles: z.array(z.object({ Name: z.string() })).nullable() });

/** A JWT method is synced and used, then opened to everyone by hand, put back, and removed. */
export async function showLogins(context: DemoContext): Promise<void> {
  const { nomad, aws, say } = context;
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const cluster = {
    ...context.clusters.nomad,
    policies: { 'submit-jobs': { rules: 'namespace "default" { capabilities = ["submit-job"] }' } },
    roles: { deployer: { policies: ['submit-jobs'] } },
    authMethods: {
      ci: {
        type: 'JWT',
        maxTokenTtl: '15m',
        config: {
          jwtValidationPubKeys: publicKey.export({ type: 'spki', format: 'pem' }),
          signingAlgs: 'ES256',
          boundIssuer: ISSUER,
          claimMappings: { repository: 'repo' },
        },
        bindingRules: [{ selector: 'value.repo == "shop"', bindType: 'role', bindName: 'deployer' }],
      },
    },
  };
  const manifest = { name: 'demo', clusters: { apps: cluster } };
  const syncer = deployFunction(aws, manifest, 'sync-acl');
  const sync = async (): Promise<string[]> =>
    reportSchema.parse(await syncer.invoke({})).changes.map(({ action, kind }) => `${action} ${kind}`);

  /** What a build of this repository is given. */
  async function logIn(repository: string): Promise<string> {
    const jwt = new SignJWT({ repository }).setProtectedHeader({ alg: 'ES256' }).setIssuer(ISSUER);
    const body = {
      AuthMethodName: 'ci',
      LoginToken: await jwt.setIssuedAt().setExpirationTime('5m').sign(privateKey),
    };
    try {
      const { Type, Roles } = loginReply.parse(await nomad.api('POST', '/v1/acl/login', body, ''));
      return Roles?.map(({ Name }) => Name).join() || Type;
    } catch (error) {
      if (!hasCode(error, 'agent-refused')) throw error;
      return 'nothing';
    }
  }

  say('The manifest lets builds of "shop" log in with a JWT, as the role "deployer".');
  verify(
    context,
    (await sync()).length === 4,
    'A sync makes a policy, a role, an auth method and a binding rule.',
  );
  verify(context, (await logIn('shop')) === 'deployer', 'A build of "shop" logs in, and gets that role.');
  verify(context, (await logIn('blog')) === 'nothing', 'A build of "blog" is refused.');
  verify(context, (await sync()).length === 0, 'A second sync has nothing to do.');

  say('Who may submit a job now?');
  const answer = await showSteward(context, manifest, 'who-can apps submit-job namespace/default');
  verify(
    context,
    /^login .*ci.*\n +via: role deployer/m.test(answer),
    'The logins of "ci" may, by the role "deployer".',
  );

  say('Someone adds a rule by hand that gives every login full control.');
  await nomad.api('POST', '/v1/acl/binding-rule', { AuthMethod: 'ci', BindType: 'management' });
  verify(context, (await logIn('blog')) === 'management', 'Now "blog" gets a management token.');
  verify(context, (await sync()).join() === 'delete binding rule', 'The next sync deletes that rule.');
  const isRestored = (await logIn('blog')) === 'nothing' && (await logIn('shop')) === 'deployer';
  verify(context, isRestored, '"blog" is refused again, and "shop" is still a deployer.');

  say('The auth method leaves the manifest, and that is deployed.');
  const edited = { ...manifest, clusters: { apps: { ...cluster, authMethods: {} } } };
  await deployFunction(aws, edited, 'sync-acl').invoke({});
  verify(context, (await logIn('shop')) === 'nothing', 'A build of "shop" can no longer log in.');
}
