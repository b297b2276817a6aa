import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { SECOND } from '../../lib/core/clock.ts';
import { agentApi } from '../../sandbox/agents/agent-api.ts';
import type { Nomad } from '../../sandbox/agents/nomad.ts';
import { AwsFault, type Aws, type AwsCall } from '../../sandbox/aws/stand-in.ts';
import type { Verdict } from '../../test/support/proxy.ts';
import type { Actor } from './actors.ts';
import type { Dice } from './dice.ts';
import type { Stage } from './part.ts';

const LOST = 0.02;
const THROTTLED = 0.03;
const STALE = 0.05;
const OLDEST_STALE_ANSWER = 2 * SECOND;

const agentStats = z.object({ stats: z.object({ nomad: z.object({ leader: z.string() }) }) });

/** All that goes wrong in a soak, and how often it did. */
export class Faults {
  readonly counts = {
    lostReplies: 0,
    throttled: 0,
    staleAnswers: 0,
    killedLeaders: 0,
    killedConsuls: 0,
    killedHandlers: 0,
  };
  readonly #dice: Dice;
  readonly #end: AbortSignal;
  readonly #answers = new Map<string, { at: number; answer: Promise<object> }>();

  constructor(dice: Dice, end: AbortSignal) {
    this.#dice = dice;
    this.#end = end;
  }

  onTheWire(): Verdict {
    return this.#strikes(LOST, 'lostReplies') ? 'lose' : 'pass';
  }

  /** Throttles a call, or answers a read as it was answered a moment ago. */
  inAws(aws: Aws, { action, input }: AwsCall): Promise<object> | undefined {
    if (this.#strikes(THROTTLED, 'throttled')) throw new AwsFault('ThrottlingException');
    const [, read] = /:(DescribeSecret|GetSecretValue)$/.exec(action) ?? [];
    if (!read) return undefined;
    const key = read + JSON.stringify(input);
    const last = this.#answers.get(key);
    if (last && Date.now() - last.at < OLDEST_STALE_ANSWER && this.#strikes(STALE, 'staleAnswers'))
      return last.answer;
    const answer = (async () => aws.secrets.perform(read, input))();
    this.#answers.set(key, { at: Date.now(), answer });
    return answer;
  }

  killers({ nomad, consul, functions }: Stage): Actor[] {
    const { counts } = this;
    const crash = (dice: Dice): Promise<void> => dice.pick(Object.values(functions)).kill();
    return [
      { role: 'nomad killer', pause: 35, act: () => this.#killLeader(nomad) },
      { role: 'consul killer', pause: 60, act: () => consul.restart().then(() => counts.killedConsuls++) },
      { role: 'function killer', pause: 10, act: (dice) => crash(dice).then(() => counts.killedHandlers++) },
    ];
  }

  /** Returns once that server is back. */
  async #killLeader({ servers, token }: Nomad): Promise<void> {
    for (const server of servers) {
      const self = await agentApi(server.address)('GET', '/v1/agent/self', undefined, token).catch(
        () => undefined,
      );
      if (agentStats.safeParse(self).data?.stats.nomad.leader !== 'true') continue;
      await server.kill();
      this.counts.killedLeaders++;
      await sleep(3 * SECOND);
      return server.restart();
    }
  }

  #strikes(probability: number, fault: keyof Faults['counts']): boolean {
    if (this.#end.aborted || !this.#dice.chance(probability)) return false;
    this.counts[fault]++;
    return true;
  }
}
