import * as sdk from '@aws-sdk/client-ssm';
import { hasCode } from '../../core/errors.ts';
import type { Timing } from '../../core/retry.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { callAws, clientSettings } from './call.ts';

export interface Parameter {
  readonly value: Sensitive;
  readonly version: number;
  readonly isSecure: boolean;
}

export type ParameterReader = Pick<ParameterStore, 'read'>;

/** The calls that Steward makes to Parameter Store. */
export class ParameterStore {
  readonly #timing: Timing;

  constructor(timing: Timing) {
    this.#timing = timing;
  }

  /** The latest version unless another is named. Nothing, if there is no such parameter. */
  async read(name: string, version?: number): Promise<Parameter | undefined> {
    const input = { Name: version ? `${name}:${version}` : name, WithDecryption: true };
    try {
      const reply = await this.#call('GetParameter', name, (ssm, options) =>
        ssm.send(new sdk.GetParameterCommand(input), options),
      );
      const { Value = '', Version = 0, Type } = reply.Parameter ?? {};
      return { value: new Sensitive(Value), version: Version, isSecure: Type === 'SecureString' };
    } catch (error) {
      if (hasCode(error, 'ParameterNotFound')) return undefined;
      throw error;
    }
  }

  /** Gives a SecureString a new value, and returns its version. A write that left out the key would use the account's default. */
  async overwrite(name: string, value: Sensitive): Promise<number> {
    const { KeyId, Tier, Description, AllowedPattern } = await this.#latestSettings(name);
    const kept = { Type: 'SecureString', KeyId, Tier, Description, AllowedPattern } as const;
    const input = { ...kept, Name: name, Value: value.reveal(), Overwrite: true };
    const reply = await this.#call('PutParameter', name, (ssm, options) =>
      ssm.send(new sdk.PutParameterCommand(input), options),
    );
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
    const client = new sdk.SSMClient(clientSettings);
    return callAws(this.#timing, `Systems Manager's ${action} of ${name}`, (options) =>
      send(client, options),
    ).finally(() => client.destroy());
  }
}
