import { execFile } from 'node:child_process';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { packagePath } from '../../lib/core/package-root.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { folderWith } from '../support/steward.ts';
import { TYPES, useProducts } from '../tokens/products.ts';

const products = useProducts();
const guide = readFileSync(packagePath('docs/guides/migrating.md'), 'utf8');
const blocksOf = (language: string) =>
  [...guide.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, text]) => text);

test("Nomad reads the consumer's template as one that spreads its restarts, within the grace", async () => {
  const [, template] = /```hcl\n(.*?)```/s.exec(
    readFileSync(packagePath('docs/guides/consuming.md'), 'utf8'),
  )!;
  const JobHCL = `job "j" {\n group "g" {\n task "t" {\n ${template}}\n}\n}`;
  const job = await products.nomad.api('POST', '/v1/jobs/parse', { JobHCL, Canonicalize: true });
  expect(job.TaskGroups[0].Tasks[0].Templates).toMatchObject([{ ChangeMode: 'restart', Splay: 15 * 60e9 }]);
});

/** Fifteen hand-made tokens, and the text of each place that keeps some. */
async function buildCluster(aws) {
  const { nomad } = products;
  for (const type of TYPES) await products[type].addRole('ops');
  const tokens: any[] = [];
  for (let index = 0; index < 15; index++) {
    const product = products[TYPES[index % 2]];
    const name = index % 2 ? { Description: `App ${index}` } : { Name: `App ${index}`, Type: 'client' };
    const token =
      index % 3
        ? await product.mintByHand(`App ${index}`)
        : await product.api('PUT', '/v1/acl/token', { ...name, Roles: [{ Name: 'ops' }] });
    tokens.push({ ...token, product });
  }

  const secret = (Name, SecretString) => {
    aws.secrets.createSecret({ Name, SecretString });
    return async () => aws.secrets.getSecretValue({ SecretId: Name }).SecretString;
  };
  const fields = (from, to) =>
    tokens
      .slice(from, to)
      .map(({ SecretID }, at) => `"t${at}" : "${SecretID}"`)
      .join(',\n  ');
  await nomad.api('PUT', '/v1/var/nomad/jobs/app', {
    Items: { colour: 'green', t0: tokens[13].SecretID, t1: tokens[14].SecretID },
  });
  const places = [
    ...tokens
      .slice(0, 5)
      .map(({ SecretID }, at) => secret(`terraform/app-${at}`, SecretID + (at % 2 ? '\n' : ''))),
    secret('terraform/monitoring', `{\n  "account": 12345678901234567890,\n  ${fields(5, 10)}\n}\n`),
    secret('terraform/platform', `{${fields(10, 14)}, "pager": {"key": "\\u00e9"}}`),
    async () =>
      Object.entries((await nomad.api('GET', '/v1/var/nomad/jobs/app')).Items)
        .toSorted()
        .join(),
  ];
  return { tokens, places };
}

/** One for each token in each place. It reads the text where the old token stood, and calls with that. */
async function startConsumers({ tokens, places }) {
  const consumers = (
    await Promise.all(
      places.map(async (read) => {
        const text = await read();
        return tokens
          .filter(({ SecretID }) => text.includes(SecretID))
          .map(({ SecretID, product }) => ({
            read,
            product,
            at: text.indexOf(SecretID),
            seen: new Set(),
            refused: 0,
          }));
      }),
    )
  ).flat();
  let [rounds, isRunning] = [0, true];
  const running = (async () => {
    for (; isRunning; rounds++) {
      for (const consumer of consumers) {
        const token = (await consumer.read()).slice(consumer.at, consumer.at + 36);
        consumer.seen.add(token);
        if (!(await consumer.product.works(token))) consumer.refused++;
      }
      await setTimeout(100);
    }
  })();
  function stop() {
    isRunning = false;
    return running;
  }
  onTestFinished(stop);
  /** Stands for the grace, within which each reads again. */
  async function readAgain(enough = rounds + 2) {
    if (isRunning) await vi.waitFor(() => expect(rounds).toBeGreaterThanOrEqual(enough), { timeout: 60_000 });
  }
  await readAgain();
  return { consumers, readAgain, stop };
}

test(
  'M1-M3: the migration guide moves a cluster in, and no consumer is refused',
  { timeout: 300_000 },
  async () => {
    const { nomad, consul } = products;
    const aws = await startAws();
    onTestFinished(aws.stop);
    const { tokens, places } = await buildCluster(aws);
    const shapes = async () =>
      (await Promise.all(places.map((read) => read()))).map((text) =>
        text.replaceAll(/[\da-f-]{36}/g, 'TOKEN'),
      );
    const before = await shapes();
    const { consumers, readAgain, stop } = await startConsumers({ tokens, places });

    const cwd = folderWith({
      'start.yaml': blocksOf('yaml')[0],
      'bin/steward': `#!/bin/sh\nexec "${process.execPath}" "${packagePath('dist/cli/steward.js')}" "$@"\n`,
    });
    chmodSync(join(cwd, 'bin/steward'), 0o755);
    const env: any = {
      ...cleanEnvironment(),
      ...aws.env,
      PATH: `${join(cwd, 'bin')}:${process.env.PATH}`,
      NOMAD_ADDR: nomad.agent.address,
      NOMAD_TOKEN: nomad.agent.token,
      CONSUL_HTTP_ADDR: consul.agent.address,
      CONSUL_HTTP_TOKEN: consul.agent.token,
    };
    const shell = (script: string) =>
      new Promise<any>((resolve) => {
        const child = execFile('sh', ['-ec', script], { cwd, env }, (_, stdout, stderr) =>
          resolve({ status: child.exitCode, stdout, stderr }),
        );
      });
    async function run(script: string) {
      const { status, stdout, stderr } = await shell(script);
      expect(status, `${script}\n${stdout}${stderr}`).toBe(0);
      await readAgain();
      return stdout;
    }
    const [audit, init, importAll, handOver, sweep, retire, undo, remove, ...unrun] = blocksOf('sh');
    expect(unrun).toEqual([]);

    await run(audit);
    await run(init);
    await run(importAll);
    const manifest = parse(readFileSync(join(cwd, 'steward.yaml'), 'utf8'));
    for (const cluster of Object.values<any>(manifest.clusters))
      for (const token of Object.values<any>(cluster.tokens)) token.rotation = { grace: '1s' };
    writeFileSync(join(cwd, 'steward.yaml'), stringify(manifest));

    await run(handOver);
    for (let rotation = 1; rotation < 3; rotation++) {
      await run('steward rotate --all');
      await setTimeout(1000);
      expect(await run(sweep)).toContain('15 revoked');
    }
    const working = () => Promise.all(tokens.map(({ product, SecretID }) => product.works(SecretID)));
    expect(await working()).not.toContain(false);

    const rows = readFileSync(join(cwd, 'tokens.csv'), 'utf8')
      .split('\n')
      .map((row) => row.split(','));
    const old = (type) =>
      rows
        .filter(([cluster, , name]) => cluster === type && name.startsWith('App'))
        .map(([, accessor]) => accessor)
        .join(' ');
    Object.assign(env, { OLD_NOMAD: old('nomad'), OLD_CONSUL: old('consul'), MISSED: tokens[0].AccessorID });
    await run(retire);
    await run(undo);
    expect(await working()).toEqual(tokens.map((_, index) => index === 0));
    await run(retire);
    const { status, stdout } = await shell(remove);
    await readAgain();

    const own = await Promise.all(TYPES.map((type) => products[type].api('GET', '/v1/acl/token/self')));
    const flagged = stdout.split('\n').filter((line) => /hand-made|never-expires|policy-gone/.test(line));
    expect([status, flagged]).toEqual([1, own.map(({ AccessorID }) => expect.stringContaining(AccessorID))]);
    expect(consumers.map(({ seen, refused }) => [seen.size, refused])).toEqual(
      Array.from({ length: 16 }, () => [4, 0]),
    );
    expect(await shapes()).toEqual(before);

    await stop();
    await run(`unset NOMAD_TOKEN CONSUL_HTTP_TOKEN
    for flag in '' --delete; do
      steward retire apps ${own[0].AccessorID} $flag --yes
      steward retire mesh ${own[1].AccessorID} $flag --yes
    done
    steward audit --strict`);
  },
);
