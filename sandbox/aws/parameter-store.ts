import * as z from 'zod';
import type { BusEvent } from './event-bus.ts';
import { AwsFault } from './fault.ts';
import { byName, operation, pageOf } from './operations.ts';

const Name = z.string().min(1);
const Get = z.strictObject({ Name, WithDecryption: z.boolean().optional() });
const GetHistory = z.strictObject({
  Name,
  MaxResults: z.int().min(1).max(50).optional(),
  NextToken: z.string().optional(),
});
const GetByPath = z.strictObject({ Path: Name, NextToken: z.string().optional() });
const Put = z.strictObject({
  Name,
  Value: z.string().min(1),
  Type: z.enum(['String', 'StringList', 'SecureString']),
  Overwrite: z.boolean().optional(),
  KeyId: z.string().optional(),
  Tier: z.enum(['Standard', 'Advanced']).optional(),
  Description: z.string().optional(),
  AllowedPattern: z.string().optional(),
});

const MAX_VERSIONS = 100;

type ParameterVersion = Omit<z.infer<typeof Put>, 'Overwrite'> & {
  readonly Version: number;
  Labels?: string[];
};

const encrypted = (parameter: ParameterVersion): ParameterVersion =>
  parameter.Type === 'SecureString' ? { ...parameter, Value: '(ciphertext)' } : parameter;

/** The operations of Systems Manager's Parameter Store that Steward uses, in the API's own shapes. */
export class ParameterStore {
  /** Gets what Parameter Store sends to the default bus. */
  onEvent: ((event: BusEvent) => void) | undefined;
  readonly #histories = new Map<string, ParameterVersion[]>();
  readonly #changedAt = new Map<string, Date>();

  readonly perform = byName({
    GetParameter: operation(Get, (input) => this.getParameter(input)),
    GetParameterHistory: operation(GetHistory, (input) => this.#pageOfHistory(input)),
    GetParametersByPath: operation(GetByPath, (input) => this.#pageOfPath(input)),
    PutParameter: operation(Put, (input) => this.putParameter(input)),
  });

  getParameter(input: z.infer<typeof Get>): { Parameter: ParameterVersion } {
    const [name = '', version] = input.Name.split(':');
    const found = this.#historyOf(name).findLast(({ Version }) => !version || Version === Number(version));
    if (!found) throw new AwsFault('ParameterVersionNotFound');
    return { Parameter: input.WithDecryption ? found : encrypted(found) };
  }

  /** A setting that is left out goes back to its default, which is the least that a caller can rely on. */
  putParameter({ Overwrite, ...input }: z.infer<typeof Put>): { Version: number } {
    const history = this.#histories.get(input.Name) ?? [];
    if (history.length > 0 && !Overwrite) throw new AwsFault('ParameterAlreadyExists');
    const KeyId = input.Type === 'SecureString' ? 'alias/aws/ssm' : undefined;
    const kept = history.slice(1 - MAX_VERSIONS);
    if (kept.length < history.length && history[0]?.Labels?.length)
      throw new AwsFault('ParameterMaxVersionLimitExceeded');
    const Version = (history.at(-1)?.Version ?? 0) + 1;
    this.#histories.set(input.Name, [...kept, { KeyId, Tier: 'Standard', ...input, Version }]);
    this.#changedAt.set(input.Name, new Date());
    this.onEvent?.({
      source: 'aws.ssm',
      'detail-type': 'Parameter Store Change',
      detail: { operation: Version === 1 ? 'Create' : 'Update', name: input.Name, type: input.Type },
    });
    return { Version };
  }

  /** Steward itself never calls it. */
  labelParameterVersion(name: string, version: number, labels: string[]): void {
    this.getParameter({ Name: `${name}:${version}`, WithDecryption: true }).Parameter.Labels = labels;
  }

  #pageOfHistory(input: z.infer<typeof GetHistory>): object {
    const [page, NextToken] = pageOf(this.#historyOf(input.Name), input.MaxResults ?? 50, input.NextToken);
    return { Parameters: page.map(encrypted), NextToken };
  }

  #pageOfPath({ Path, NextToken: start }: z.infer<typeof GetByPath>): object {
    const inPath = [...this.#changedAt].filter(([name]) => name.replace(/\/[^/]+$/, '') === Path);
    const [page, NextToken] = pageOf(inPath, 10, start);
    const Parameters = page.map(([name, LastModifiedDate]) => ({
      ...this.getParameter({ Name: name }).Parameter,
      LastModifiedDate,
    }));
    return { Parameters, NextToken };
  }

  #historyOf(name: string): ParameterVersion[] {
    const history = this.#histories.get(name);
    if (!history) throw new AwsFault('ParameterNotFound');
    return history;
  }
}
