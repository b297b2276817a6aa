import type { ParameterHistory, SSMClient } from '@aws-sdk/client-ssm';
import { hasCode } from '../../core/errors.ts';
import type { Timing } from '../../core/retry.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { callAws, clientSettings } from './call.ts';

export interface Parameter {
  readonly value: Sensitive;
  readonly version: number;
  readonly isSecure: boolean;
}

const loadSdk = () => import('./ssm-sdk.ts');

async function callSsm<T>(
  timing: Timing,
  action: string,
  name: string,
  send: (client: SSMClient, options: { abortSignal: AbortSignal }) => Promise<T>,
): Promise<T> {
  const { SSMClient } = await loadSdk();
  const client = new SSMClient(clientSettings);
  return callAws(timing, `Systems Manager's ${action} of ${name}`, (options) =>
    send(client, options),
  ).finally(() => client.destroy());
}

/** The latest version unless another is named. Nothing, if there is no such parameter. */
export async function readParameter(
  timing: Timing,
  name: string,
  version?: number,
): Promise<Parameter | undefined> {
  const { GetParameterCommand } = await loadSdk();
  const command = new GetParameterCommand({
    Name: version ? `${name}:${version}` : name,
    WithDecryption: true,
  });
  try {
    const reply = await callSsm(timing, 'GetParameter', name, (ssm, options) => ssm.send(command, options));
    const { Value = '', Version = 0, Type } = reply.Parameter ?? {};
    return { value: new Sensitive(Value), version: Version, isSecure: Type === 'SecureString' };
  } catch (error) {
    if (hasCode(error, 'ParameterNotFound')) return undefined;
    throw error;
  }
}

/** Only the history gives a parameter's key to a caller who may see no other parameter. */
async function latestSettings(timing: Timing, name: string): Promise<ParameterHistory> {
  const { GetParameterHistoryCommand } = await loadSdk();
  let latest: ParameterHistory = {};
  let NextToken: string | undefined;
  do {
    const command = new GetParameterHistoryCommand({ Name: name, MaxResults: 50, NextToken });
    const page = await callSsm(timing, 'GetParameterHistory', name, (ssm, options) =>
      ssm.send(command, options),
    );
    for (const one of page.Parameters ?? []) if ((one.Version ?? 0) > (latest.Version ?? 0)) latest = one;
    NextToken = page.NextToken;
  } while (NextToken);
  return latest;
}

/** Gives a SecureString a new value, and returns its version. A write that left out the key would use the account's default. */
export async function overwriteParameter(timing: Timing, name: string, value: Sensitive): Promise<number> {
  const { PutParameterCommand } = await loadSdk();
  const { KeyId, Tier, Description, AllowedPattern } = await latestSettings(timing, name);
  const command = new PutParameterCommand({
    Name: name,
    Value: value.reveal(),
    Type: 'SecureString',
    Overwrite: true,
    KeyId,
    Tier,
    Description,
    AllowedPattern,
  });
  const reply = await callSsm(timing, 'PutParameter', name, (ssm, options) => ssm.send(command, options));
  return reply.Version ?? 0;
}
