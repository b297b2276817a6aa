import type { Estate } from '../access/estate.ts';
import { anonymous, loginsOf, workloadsOf, type Holder } from '../access/holders.ts';
import { SEPARATOR } from '../access/policies/rule.ts';
import { actionOf, type Question } from '../access/question.ts';
import { judge, judgeTakingOver, type Action, type Verdict } from '../access/verdict.ts';
import { listNamespaces } from '../clients/nomad/namespaces.ts';
import { shellQuoted } from '../core/wording.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { holdersOfDefaults } from '../manifest/consul-places.ts';
import { accessOf, type DeclaredAccess } from '../manifest/declared-access.ts';
import { selectCluster } from '../manifest/selection.ts';
import type { Reader } from '../run/run.ts';
import { identifier, readHoldings } from '../tokens/holdings.ts';
import { arnOfRole } from '../values/aws-roles.ts';
import { suggest } from '../values/spelling.ts';
import type { Answer, Grantee } from './answer.ts';
import { whoCanCall } from './callers.ts';

function granteeOf(who: Omit<Grantee, 'via'>, { answer, via, doubts }: Verdict): Grantee | undefined {
  if (answer === 'no') return undefined;
  return answer === 'yes' ? { ...who, via } : { ...who, via, doubts };
}

const askersOf = ({ key, awsRoles, spec }: DeclaredAccess): Holder => ({
  name: `${key} (${awsRoles.map(arnOfRole).join(', ')})`,
  holdingsIn: () => [{ grants: spec }],
});

function othersWhoCan(cluster: Cluster, estate: Estate, action: Action): Grantee[] {
  const verdictOn = judge(estate, action);
  const among = (kind: Grantee['kind'], holders: readonly Holder[]): Grantee[] =>
    holders.flatMap((one) => granteeOf({ kind, name: one.name }, verdictOn(one.holdingsIn(estate))) ?? []);
  return [
    ...among('anonymous', [anonymous]),
    ...among('login', loginsOf([estate])),
    ...among('access', accessOf(cluster).map(askersOf)),
    ...among('workload', workloadsOf([estate], action.type === 'variable' ? [action.name] : [])),
  ];
}

function unseenWays(
  cluster: Cluster,
  estate: Estate,
  grantees: readonly Grantee[],
  takers: number,
): string[] {
  const { name, type } = cluster;
  const ask = (question: string): string => `\`steward who-can ${shellQuoted(name)} ${question}\``;
  const hasWorkloads = grantees.some(({ kind }) => kind === 'workload');
  const takingOver = ask(type === 'nomad' ? 'snapshot-save operator' : 'write acl');
  const ways: [applies: boolean, text: string][] = [
    [
      hasWorkloads,
      `Whoever may submit one of those jobs, or run a command in it, can act as it. Ask ${ask('submit-job namespace/NAME')}, and alloc-exec.`,
    ],
    [
      type === 'nomad' && !hasWorkloads,
      'A job may hold one of these tokens, or reach its host. What those who may submit jobs can do that way is not listed.',
    ],
    [
      takers > 0,
      `${takers} other token${takers > 1 ? 's' : ''} can get any token, and so this right. Ask ${takingOver}.`,
    ],
    [
      type === 'consul' && estate.server.allowsByDefault === undefined,
      'The default policy cannot be read without agent:read, and is taken to be deny.',
    ],
    [type === 'consul', "A caller with no token gets its agent's default token, if that agent has one."],
    [holdersOfDefaults(cluster).length > 0, "What a token has by its namespace's defaults is not listed."],
    [true, `The local tokens of other ${type === 'nomad' ? 'regions' : 'datacenters'} are not listed.`],
  ];
  return ways.flatMap(([applies, text]) => (applies ? text : []));
}

/** A misspelt namespace still matches `*`, so the answer would look right. */
async function checkNamespace(reader: Reader, cluster: Cluster, { type, name }: Action): Promise<string[]> {
  if (type !== 'namespace' && type !== 'variable') return [];
  const [namespace = ''] = name.split(SEPARATOR);
  const known = await listNamespaces(await reader.connect(cluster));
  if (known.includes(namespace)) return [];
  return [`${cluster.name} has no namespace "${namespace}". ${suggest(namespace, known)}`];
}

/** Everyone who may do one thing in a cluster, and by which way. Writes nothing. */
export async function whoCan(reader: Reader, clusterName: string, question: Question): Promise<Answer> {
  const cluster = selectCluster(reader.manifest, clusterName);
  if (cluster.type === 'consul' && question.verb === 'call') return whoCanCall(reader, cluster, question);
  const action = actionOf(cluster.type, question);
  const { estate, list } = await readHoldings(reader, cluster);
  const [verdictOn, canTakeOver, identify] = [
    judge(estate, action),
    judgeTakingOver(estate),
    identifier(reader.manifest),
  ];

  const kept = await list((token): Grantee | 'can take over' | undefined => {
    if (token.isBuiltIn) return undefined;
    const verdict = verdictOn([{ grants: token.held }]);
    if (verdict.answer === 'no') return canTakeOver(token.held) === 'yes' ? 'can take over' : undefined;
    return granteeOf({ kind: 'token', name: identify(token).name, accessorId: token.accessor }, verdict);
  });
  const tokens = kept.filter((one) => one !== 'can take over');
  const byName = new Intl.Collator('en').compare;
  const grantees = [
    ...othersWhoCan(cluster, estate, action),
    ...tokens.toSorted((a, b) => byName(a.name, b.name)),
  ];
  return {
    grantees,
    unseen: unseenWays(cluster, estate, grantees, kept.length - tokens.length),
    warnings: await checkNamespace(reader, cluster, action),
    failures: [],
  };
}
