import * as sdk from '@aws-sdk/client-ssm';
import { hasCode, StewardError } from '../../core/errors.ts';
import type { Timing } from '../../core/retry.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { callAws } from './call.ts';
import { clientSettings } from './client-settings.ts';

/** By default an account may read 40 parameters a second, and Steward is not their only reader. */
const CALLS_AT_ONCE = 4;

export interface Parameter {
  readonly arn: string;
  readonly value: Sensitive;
  readonly version: number;
  readonly isSecure: boolean;
  readonly changedAt: number;
}

export type ParameterReader = Pick<ParameterStore, 'read' | 'valuesUnder'>;

function explainWrite(name: string, error: unknown): unknown {
  // The other write may be of a newer token, so the caller must read again before it repeats this one.
  if (hasCode(error, 'TooManyUpdates')) {
    return new StewardError('conflict', `The parameter ${name} keeps changing`, {
      remedy: 'Run again once its other writer is done.',
    });
  }
  if (!hasCode(error, 'ParameterMaxVersionLimitExceeded')) return error;
  return new StewardError(
    'ParameterMaxVersionLimitExceeded',
    `The parameter ${name} has 100 versions, and a label keeps the oldest from making room`,
    {
      remedy: `Find the label with \`aws ssm get-parameter-history --name ${name}\`, and move it with \`aws ssm label-parameter-version\` or remove it with \`aws ssm unlabel-parameter-version\`.`,
    },
  );
}

/** The calls that Steward makes to Parameter Store. */
export class ParameterStore {
  readonly #timing: Timing;
  readonly #slots = new Semaphore(CALLS_AT_ONCE);
  readonly #settings: sdk.SSMClientConfig;

  constructor(timing: Timing, settings: sdk.SSMClientConfig = {}) {
    this.#settings = settings;
    this.#timing = timing;
  }

  /** The latest version unless another is named. Nothing, if there is no such parameter. */
  async read(name: string, version?: number): Promise<Parameter | undefined> {
    const input = { Name: version ? `${name}:${version}` : name, WithDecryption: true };
    try {
      const reply = await this.#call('GetParameter', name, (ssm, options) =>
        ssm.send(new sdk.GetParameterCommand(input), options),
      );
      const { ARN: arn = '', Value = '', Version = 0, Type, LastModifiedDate } = reply.Parameter ?? {};
      const changedAt = LastModifiedDate?.getTime() ?? 0;
      return {
        arn,
        value: new Sensitive(Value),
        version: Version,
        isSecure: Type === 'SecureString',
        changedAt,
      };
    } catch (error) {
      if (hasCode(error, 'ParameterNotFound')) return undefined;
      throw error;
    }
  }

  /** The values of the plain parameters in one path, the latest first. */
  async valuesUnder(Path: string): Promise<string[]> {
    const found: sdk.Parameter[] = [];
    let NextToken: string | undefined;
    do {
      const command = new sdk.GetParametersByPathCommand({ Path, NextToken });
      const page = await this.#call('GetParametersByPath', Path, (ssm, options) =>
        ssm.send(command, options),
      );
      found.push(...(page.Parameters ?? []));
      NextToken = page.NextToken;
    } while (NextToken);
    return found
      .toSorted((a, b) => Number(b.LastModifiedDate) - Number(a.LastModifiedDate))
      .flatMap(({ Value }) => Value ?? []);
  }

  /** Gives a SecureString a new value, and returns its version. A write that left out the key would use the account's default. */
  async overwrite(name: string, value: Sensitive): Promise<number> {
    const { KeyId, Tier, Description, AllowedPattern } = await this.#latestSettings(name);
    const kept = { Type: 'SecureString', KeyId, Tier, Description, AllowedPattern } as const;
    const input = { ...kept, Name: name, Value: value.reveal(), Overwrite: true };
    const reply = await this.#call('PutParameter', name, (ssm, options) =>
      ssm.send(new sdk.PutParameterCommand(input), options),
    ).catch((error: unknown) => Promise.reject(explainWrite(name, error)));
    return reply.Version ?? 0;
  }

  /** Only the history gives a parameter's key to a caller who may see no other parameter. */
  async #latestSettings(name: string): Promise<sdk.ParameterHistory> {
    let latest: sdk.ParameterHistory = {};
    let NextToken: string | undefined;
    do {
      const input = { Name: name, MaxResults: 50, NextToken };
      const page = await this.#call('GetParameterHistory', name, (ssm, options) =>
        ssm.send(new sdk.GetParameterHistoryCommand(input), options),
      );
      for (const one of page.Parameters ?? []) if ((one.Version ?? 0) > (latest.Version ?? 0)) latest = one;
      NextToken = page.NextToken;
    } while (NextToken);
    return latest;
  }

  #call<T>(
    action: string,
    name: string,
    send: (client: sdk.SSMClient, options: { abortSignal: AbortSignal }) => Promise<T>,
  ): Promise<T> {
    return this.#slots.run(() => {
      const client = new sdk.SSMClient({ ...clientSettings(), ...this.#settings });
      return callAws(this.#timing, `Systems Manager's ${action} of ${name}`, (options) =>
        send(client, options),
      ).finally(() => client.destroy());
    });
  }
}
