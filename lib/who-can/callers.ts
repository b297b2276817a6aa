import { ANY, callersIn, describeCaller, reachOf, sourceFor, type Caller } from '../access/intentions.ts';
import type { Question } from '../access/question.ts';
import { allowsCallsByDefault } from '../clients/consul/estate.ts';
import { answered } from '../clients/http/request.ts';
import { StewardError } from '../core/errors.ts';
import { shellQuoted } from '../core/wording.ts';
import { findEntry, NO_SUCH_TYPE } from '../kinds/consul/config-entry.ts';
import { INTENTIONS, sourcesOf, WILDCARD_INTENTIONS } from '../kinds/consul/entry-sources.ts';
import type { ConsulCluster } from '../manifest/cluster.ts';
import type { Reader } from '../run/run.ts';
import type { Answer, Grantee } from './answer.ts';

function serviceIn({ resource, namespace }: Question): string {
  const [, service] = /^service\/([^*]+)$/is.exec(resource) ?? [];
  if (service && namespace === undefined) return service;
  throw new StewardError('usage', "Only one service, in the cluster's own namespace, can be called", {
    remedy: 'Write `call service/NAME`.',
  });
}

function ifTooOld(error: unknown): never {
  if (!answered(error, NO_SUCH_TYPE)) throw error;
  throw new StewardError('unsupported', 'This Consul does not keep its intentions as config entries', {
    remedy: 'Upgrade it to 1.9 or later, or use `consul intention check`.',
  });
}

/** The services that intentions let call one service. */
export async function whoCanCall(
  reader: Reader,
  cluster: ConsulCluster,
  question: Question,
): Promise<Answer> {
  const service = serviceIn(question);
  const client = await reader.connect(cluster);
  const [own, wildcard, allowsByDefault] = await Promise.all([
    findEntry(client, INTENTIONS + service),
    findEntry(client, WILDCARD_INTENTIONS),
    allowsCallsByDefault(client),
  ]).catch(ifTooOld);
  const intentions = { own: sourcesOf(own?.spec), wildcard: sourcesOf(wildcard?.spec) };
  const callers = callersIn(intentions);
  const refused = callers.filter((one) => reachOf(intentions, one, allowsByDefault ?? true) === 'none');

  function nameOf(caller: Caller): string {
    const others = refused.filter((one) => sourceFor([caller], one)).map(describeCaller);
    return (
      describeCaller(caller) + (caller.name === ANY && others.length > 0 ? ` but ${others.join(', ')}` : '')
    );
  }

  function wayOf(caller: Caller): string {
    const ownSource = sourceFor(intentions.own, caller);
    const source = ownSource ?? sourceFor(intentions.wildcard, caller);
    if (!source) return 'the default policy';
    const entry = ownSource ? INTENTIONS + service : WILDCARD_INTENTIONS;
    const isLimited = reachOf(intentions, caller, allowsByDefault ?? true) === 'some';
    return `${entry} > source ${source.name}${isLimited ? ', for some requests' : ''}`;
  }

  const grantees = callers
    .filter((caller) => !refused.includes(caller))
    .map((caller): Grantee => {
      const isSure = reachOf(intentions, caller, allowsByDefault ?? false) !== 'none';
      const doubts = ['the default policy cannot be read without agent:read'];
      return { kind: 'workload', name: nameOf(caller), via: [wayOf(caller)], ...(!isSure && { doubts }) };
    });
  const unseen = [
    `Whoever may write one of those services can act as it. Ask \`steward who-can ${shellQuoted(cluster.name)} write service/NAME\`.`,
    'Intentions do not hold for a caller that reaches the service past its proxy, or where its mutual TLS is permissive.',
    ...(own?.spec.jwt ? ['The service also asks each request for a JWT.'] : []),
    ...((own?.spec.namespace ?? cluster.namespace)
      ? ['The intentions of the namespace `*` are not read.']
      : []),
  ];
  return { grantees, unseen, warnings: [], failures: [] };
}
