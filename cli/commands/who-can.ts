import type { Question } from '../../lib/access/question.ts';
import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { answerSchema } from '../../lib/who-can/answer.ts';
import { whoCan as answerHere } from '../../lib/who-can/who-can.ts';
import { withRun } from '../run/command-run.ts';
import { runRemotely } from '../run/remote.ts';
import { manifestOrEnvironment } from '../run/source.ts';
import { log, present, say, type Globals } from '../views/terminal.ts';
import { renderGrantees, summariseAnswer } from '../views/who-can.ts';

export async function whoCan(
  globals: Globals,
  cluster: string,
  { remote, ...question }: Question & { readonly remote?: boolean },
): Promise<void> {
  const shells = process.env.NOMAD_NAMESPACE ?? 'default';
  if (/^variable\/[^@]*$/i.test(question.resource) && !question.namespace && shells !== 'default')
    log.warn('NOMAD_NAMESPACE is ignored, so this answer is for the namespace default. Pass --namespace.');
  const answer = await withRun(remote ? globals : manifestOrEnvironment(globals), (run, loaded) =>
    remote
      ? runRemotely(run, loaded, sweepTokens, { cluster, whoCan: question, dryRun: true }, answerSchema)
      : answerHere(run, cluster, question),
  );
  present(globals, answer, renderGrantees);
  if (!globals.json) say(summariseAnswer(answer));
}
