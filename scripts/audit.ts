// Fails if a package that users run has a known vulnerability. The bundled packages are devDependencies, so
// `npm audit --omit=dev` misses them, while a plain `npm audit` also fails for tools that never leave this repository.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import * as z from 'zod';

const Sbom = z.object({ components: z.array(z.object({ name: z.string(), version: z.string() })) });
const Lock = z.object({
  packages: z.record(z.string(), z.object({ version: z.string(), dev: z.boolean().optional() })),
});
const Advisory = z.object({ severity: z.string(), title: z.string(), url: z.string() });
const Report = z.object({
  vulnerabilities: z.record(
    z.string(),
    z.object({
      /** A string names a vulnerable dependency, which has an entry of its own. */
      via: z.array(z.union([Advisory, z.string()])),
      /** The folders of the affected copies. */
      nodes: z.array(z.string()),
    }),
  ),
});

const readJson = (file: string): unknown => JSON.parse(readFileSync(file, 'utf8'));
const bundled = Sbom.parse(readJson('dist/sbom.cdx.json')).components;
const locked = Lock.parse(readJson('package-lock.json')).packages;

function reachesUsers(name: string, folder: string): boolean {
  const { version, dev } = locked[folder] ?? {};
  return !dev || bundled.some((one) => one.name === name && one.version === version);
}

// npm exits with 1 both for a finding and for a registry that does not answer. Only a finding comes with a report.
const { stdout, stderr } = spawnSync('npm', ['audit', '--json', '--include=dev'], { encoding: 'utf8' });
const report = Report.safeParse(JSON.parse(stdout));
if (!report.success) {
  console.error(`${stderr}Nothing was checked. Use a registry that serves advisories.`);
  process.exit(1);
}

const findings = Object.entries(report.data.vulnerabilities)
  .filter(([name, { nodes }]) => nodes.some((folder) => reachesUsers(name, folder)))
  .flatMap(([name, { via }]) =>
    via
      .filter((cause) => typeof cause !== 'string')
      .map(({ severity, title, url }) => `${name}: ${title} (${severity}) ${url}`),
  );

if (findings.length > 0) {
  console.error(findings.join('\n'));
  process.exit(1);
}
console.log(`No advisory names a dependency, or any of the ${bundled.length} bundled packages.`);
