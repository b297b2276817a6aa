import { describe, expect, test } from 'vitest';
import { accountRegionOf } from '../../lib/clients/aws/secret-arn.ts';
import { writeIssuedMarker } from '../../lib/logins/issued-marker.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { issuedTag } from '../../lib/tokens/issued.ts';
import { issuerOf } from '../../lib/tokens/issuers.ts';
import { startEstate } from './estate.ts';
import { TYPES, useProducts } from './products.ts';

const products = useProducts();
const RULES = { nomad: 'node { policy = "read" }', consul: 'operator = "read"' };

/** A token as `steward login` would have issued it. */
async function issueIn(estate) {
  const run = estate.run();
  const [{ cluster, spec }] = declaredTokens(run.manifest);
  const tag = issuedTag(accountRegionOf(estate.describe().ARN), cluster);
  const request = { access: 'oncall', identity: '123456789012/OnCall/ann', requestId: 'r', reason: '' };
  const marker = writeIssuedMarker({ ...request, manifest: estate.name, tag });
  return (await issuerOf(cluster).mint(await run.connect(cluster), spec, marker)).secret.reveal();
}

describe.each(TYPES)('on %s', (type) => {
  async function install() {
    const product = products[type];
    const estate = await startEstate(product);
    Object.assign(estate.declared, {
      policies: { [estate.name]: { rules: RULES[type] } },
      tokens: { ci: { policies: estate.name, deliver: { secretsManager: { name: 'theirs' } } } },
    });
    estate.aws.secrets.createSecret({ Name: 'theirs' });
    await estate.init();
    expect((await estate.cli()('apply', '--yes', '--create')).status).toBe(0);
    const as = (token: string) => estate.cli({ NOMAD_TOKEN: token, CONSUL_HTTP_TOKEN: token });
    const uninstall = (tokens: string, token = product.agent.token) =>
      as(token)('uninstall', 'c', '--tokens', tokens, '--yes');
    return { product, estate, uninstall, before: estate.stored(), credential: estate.stored('credential') };
  }

  test('--tokens keep leaves a token that never expires, refuses nobody, and takes the marks away', async () => {
    const { product, estate, uninstall, before, credential } = await install();
    expect(await uninstall('keep')).toMatchObject({ status: 0 });

    const kept = await product.api('GET', '/v1/acl/token/self', undefined, estate.valueOf('theirs'));
    expect(kept.ExpirationTime ?? null).toBeNull();
    expect(kept.Name ?? kept.Description).toBe(`${estate.name}/c/ci`);
    for (const secret of [before.secret_id, estate.stored().secret_id])
      expect(await product.works(secret)).toBe(true);
    expect(await product.manages(credential.secret_id)).toBe(false);
    const records = await product.api(
      'GET',
      type === 'nomad' ? '/v1/vars?prefix=nomad-steward' : '/v1/acl/policies',
    );
    expect(JSON.stringify(records)).not.toMatch(type === 'nomad' ? /nomad-steward/ : `${estate.name}/c`);
  });

  test("--tokens revoke ends them all, but not under a deployment, nor without a person's management token", async () => {
    const { product, estate, uninstall, before, credential } = await install();
    for (const token of ['', credential.secret_id, (await product.mintByHand('reader')).SecretID])
      expect(await uninstall('revoke', token)).toMatchObject({
        status: 1,
        stderr: expect.stringMatching(/of your own/),
      });
    estate.deploy('sweep-tokens');
    expect(await uninstall('revoke')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/deployment still keeps c/),
    });
    expect(await product.works(before.secret_id)).toBe(true);

    const { c } = estate.manifest.clusters;
    function deployAnother(credential: object) {
      estate.manifest.clusters = { other: { ...c, credential, policies: {}, tokens: {} } };
      estate.deploy('sweep-tokens');
      estate.manifest.clusters = { c };
    }
    deployAnother(c.credential);
    expect((await uninstall('revoke')).stderr, 'it is this cluster, renamed').toMatch(
      /deployment still keeps c/,
    );

    estate.aws.secrets.createSecret({ Name: 'other', SecretString: product.agent.token });
    deployAnother({ secret: 'other' });
    const issued = await issueIn(estate);
    expect((await estate.cli()('status', '--all')).stdout).toContain('issued token oncall');
    expect(await uninstall('revoke')).toMatchObject({ status: 0 });
    expect(await product.accessors(`:secret:${estate.name}/`)).toEqual([]);
    expect(await product.works(issued)).toBe(false);
  });
});
