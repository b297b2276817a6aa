import { findOrInstall, ownCopy, type Program } from '../../sandbox/processes/programs.ts';

const TOOLS = {
  moto_server: {
    command: 'moto_server',
    probe: ['--help', /^usage/],
    packages: ['moto=5.1.22', 'flask', 'flask-cors', 'jsonpath-ng'],
  },
  node24: { command: 'node', probe: ['--version', /^v([\d.]+)/], range: '~> 24.0', packages: ['nodejs=24'] },
  actionlint: { command: 'actionlint', probe: ['-version', /^v?\d/], packages: ['actionlint=1.7.12'] },
  tofu: {
    command: 'tofu',
    probe: ['version', /^OpenTofu v([\d.]+)/],
    range: '>= 1.11',
    packages: ['opentofu=1.11.5'],
  },
} as const satisfies Record<string, Program>;

/** The path of a program that only the tests need. */
export async function findTool(
  name: keyof typeof TOOLS,
  onProgress?: (message: string) => void,
): Promise<string> {
  if (name === 'node24' && process.version.startsWith('v24.')) return process.execPath;
  return findOrInstall(TOOLS[name], onProgress);
}

const PROVIDERS = {
  // Later ones speak a CloudWatch protocol that moto lacks.
  aws: '6.25.0',
  tls: '4.3.0',
};

/** The folder that holds a Terraform provider, as VERSION/PLATFORM/FILE. */
export function findProvider(name: keyof typeof PROVIDERS): Promise<string> {
  const command = `terraform-provider-${name}`;
  return ownCopy(
    { command, packages: [`${command}=${PROVIDERS[name]}`] },
    `plugins/registry.terraform.io/hashicorp/${name}`,
  );
}
