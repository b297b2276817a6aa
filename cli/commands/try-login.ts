import * as z from 'zod';
import { tryLogin as evaluateLogin, type Grant, type LoginMethod } from '../../lib/access/selectors/login.ts';
import { fieldName } from '../../lib/access/selectors/syntax.ts';
import { isPlainObject } from '../../lib/core/empty.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { parseJson } from '../../lib/core/parse-json.ts';
import { readTextFile } from '../../lib/core/text-file.ts';
import { firstFew } from '../../lib/core/wording.ts';
import type { Cluster } from '../../lib/manifest/cluster.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { select, selectCluster } from '../../lib/manifest/selection.ts';
import { present, type Globals } from '../views/terminal.ts';
import { renderLogin, type LoginReport } from '../views/try-login.ts';

const JWT = /^[\w-]+\.([\w-]+)\.[\w-]*$/;

/** The file may hold a live JWT, so no message quotes it. */
function readClaims(file: string): Record<string, unknown> {
  if (/^\s*(eyJ[\w-]*\.[\w-]+\.|\{)/.test(file))
    throw new StewardError('usage', '--claims takes the path of a file. Save the claims or the JWT to one.');
  const text = readTextFile(file).trim();
  const [, payload] = JWT.exec(text) ?? [];
  const json = payload ? Buffer.from(payload, 'base64url').toString() : text;
  const claims = parseJson(z.custom<Record<string, unknown>>(isPlainObject), json);
  // Claims that were written by hand may leave these out. A real token that lacks them is refused.
  if (claims) return payload ? { aud: [], iss: [], ...claims } : claims;
  throw new StewardError('unreadable-file', `${file} holds neither a JSON object nor a JWT`, {
    remedy: 'Give claims such as {"groups": ["engineers"]}.',
  });
}

/** Adds what the manifest says of a role or policy. */
function withDeclaration(cluster: Cluster, grant: Grant): LoginReport['grants'][number] {
  const fold = (name: string): string => (cluster.type === 'consul' ? name.toLowerCase() : name);
  const isBound = (name: string): boolean => fold(name) === fold(grant.bindName);
  if (grant.bindType === 'policy') {
    const builtIn = cluster.type === 'consul' ? ['global-management'] : [];
    return { ...grant, isDeclared: [...builtIn, ...Object.keys(cluster.policies)].some(isBound) };
  }
  if (grant.bindType !== 'role') return grant;
  const [, role] =
    Object.entries<{ policies: string[] }>(cluster.roles).find(([name]) => isBound(name)) ?? [];
  return { ...grant, isDeclared: role !== undefined, ...(role && { policies: role.policies }) };
}

export function tryLogin(
  globals: Globals,
  clusterName: string,
  methodName: string,
  claimsFile: string,
): void {
  const loaded = loadManifest(globals.file);
  const cluster = selectCluster(loaded.manifest, clusterName);
  const methods = Object.entries<LoginMethod>(cluster.authMethods);
  const [, method] = select('auth method', methodName, methods, ([name]) => name);
  if (!method.bindingRules) {
    throw new StewardError(
      'undeclared',
      `The manifest leaves the binding rules of "${methodName}" to others`,
      {
        remedy: 'Declare them under `bindingRules`. `steward import` prints those that the cluster has.',
      },
    );
  }

  const { fields, missing, listsAsText, rules, refusal, ...login } = evaluateLogin(
    cluster.type,
    method,
    readClaims(claimsFile),
  );
  const grants = login.grants.map((grant) => withDeclaration(cluster, grant));
  const warnings = [
    ...loaded.warnings,
    ...(missing.length > 0 ? [`${claimsFile} lacks what the method reads: ${firstFew(missing, 10)}.`] : []),
    ...listsAsText.map(
      (claim) =>
        `The claim "${claim}" has a list where text belongs. Nomad 1.11 takes its JSON, and 1.9 refuses the login.`,
    ),
  ];
  const report: LoginReport = {
    cluster: cluster.name,
    method: methodName,
    fields: Object.fromEntries(fields.map(({ path, value }) => [fieldName(path), value ?? null])),
    rules,
    grants,
    refusal,
    warnings,
  };
  present(globals, report, renderLogin);
  if (grants.length === 0) process.exitCode = 1;
}
