// The one statement of what may import what. It is a plugin of the linter, so plain JavaScript.
import { dirname, relative, resolve, sep } from 'node:path';

/** A folder may import its own files, and folders in the rows below its own. So no folders form a cycle. */
const LAYERS = [
  // Entry points
  ['cli'],
  ['cli/program'],
  ['cli/commands'],
  ['cli/demo', 'cli/run'],
  ['cli/views'],
  ['infra', 'sandbox'],
  ['sandbox/agents', 'sandbox/aws'],
  ['sandbox/processes'],
  // Side by side, which keeps the parsers of YAML and HCL out of the handlers.
  ['functions', 'lib/manifest/loader'],
  ['lib/deployment'],
  // Jobs
  ['lib/snapshots/restore'],
  ['lib/diff', 'lib/issuing', 'lib/status', 'lib/uninstall', 'lib/watch', 'lib/who-can'],
  ['lib/tokens/credential', 'lib/tokens/migration', 'lib/tokens/sweep'],
  ['lib/tokens/rotation'],
  ['lib/snapshots', 'lib/sync'],
  ['lib/logins/live'],
  ['lib/nodes', 'lib/volumes'],
  ['lib/marks'],
  ['lib/tokens'],
  ['lib/volumes/requests'],
  ['lib/volumes/csi', 'lib/volumes/host'],
  ['lib/volumes/common'],
  ['lib/sync/binding-rules', 'lib/sync/ownership'],
  ['lib/logins', 'lib/reconcile'],
  ['lib/run'],
  ['lib/manifest'],
  ['lib/kinds/consul', 'lib/kinds/nomad'],
  ['lib/kinds', 'lib/targets'],
  ['lib/clients/aws', 'lib/clients/consul', 'lib/clients/nomad'],
  ['lib/clients'],
  ['lib/clients/http'],
  ['lib/access'],
  ['lib/access/policies', 'lib/access/selectors'],
  ['events'],
  ['lib/values'],
  ['lib/core'],
];

/** Packages, and the only folders that may import them. */
const PACKAGES = [
  [/^(aws-cdk-lib|constructs)(\/|$)/, ['infra']],
  [/^@aws-sdk\//, ['lib/clients/aws']],
  [/^js-hcl-parser(\/|$)/, ['lib/manifest/loader']],
  [/^re2js(\/|$)/, ['lib/access/selectors']],
  [/^undici(\/|$)/, ['lib/clients/http']],
  [/^yaml(\/|$)/, ['cli/commands', 'lib/manifest/loader', 'sandbox']],
];

const ROOT = resolve(import.meta.dirname, '../..');
const folderOf = (file) => relative(ROOT, dirname(file)).replaceAll(sep, '/');
const rowOf = (folder) => LAYERS.findIndex((row) => row.includes(folder));

function faultIn(file, specifier) {
  const from = folderOf(file);
  if (/^nomad-steward(\/|$)/.test(specifier))
    return 'Import the file by its path, so that its layer is checked.';
  if (!specifier.startsWith('.')) {
    const [, owners = [from]] = PACKAGES.find(([name]) => name.test(specifier)) ?? [];
    return !owners.includes(from) && `Only ${owners.join(', ')} may import ${specifier}.`;
  }
  const to = folderOf(resolve(dirname(file), specifier));
  const isAllowed = to === from || specifier.endsWith('/package.json') || rowOf(to) > rowOf(from);
  return !isAllowed && `${from} may not import ${to}, which is not below it in scripts/lint/layers.js.`;
}

function create(context) {
  const folder = folderOf(context.filename);
  if (rowOf(folder) < 0) {
    const message = `Give the folder ${folder} a place in scripts/lint/layers.js.`;
    return { Program: (node) => context.report({ node, message }) };
  }
  function check({ source }) {
    const message = typeof source?.value === 'string' && faultIn(context.filename, source.value);
    if (message) context.report({ node: source, message });
  }
  return {
    ImportDeclaration: check,
    ImportExpression: check,
    TSImportType: check,
    ExportAllDeclaration: check,
    ExportNamedDeclaration: check,
  };
}

export default { meta: { name: 'steward' }, rules: { layers: { create } } };
