/** As much of IAM as the construct's policies use. Anything more is an error, never a guess. */

export interface Request {
  readonly action: string;
  readonly resource: string;
  readonly context: Record<string, string | undefined>;
}

/** One action on one resource pattern: the least that can be taken out of a policy. */
export interface Grant {
  readonly action: string;
  readonly resource: string;
  readonly conditions: Record<string, Record<string, string>>;
}

export function grantsIn({ Statement }): Grant[] {
  return Statement.flatMap(({ Effect, Action, Resource, Condition: conditions = {}, ...rest }) => {
    if (Effect !== 'Allow' || Object.keys(rest).length > 0)
      throw new Error('This statement is not modelled.');
    return [Action]
      .flat()
      .flatMap((action) => [Resource].flat().map((resource) => ({ action, resource, conditions })));
  });
}

function fits(pattern: string, text: string): boolean {
  const source = pattern
    .replaceAll(/[.+^${}()|[\]\\]/g, '\\$&')
    .replaceAll('?', '.')
    .replaceAll('*', '.*');
  return new RegExp(`^${source}$`).test(text);
}

function holds(operator: string, wanted: string, given: string | undefined): boolean {
  if (operator === 'StringEquals' || operator === 'ForAnyValue:StringEquals') return given === wanted;
  if (operator === 'ForAllValues:StringEquals') return given === undefined || given === wanted;
  if (operator === 'StringLike') return given !== undefined && fits(wanted, given);
  throw new Error(`The operator ${operator} is not modelled.`);
}

export const permits = (grant: Grant, { action, resource, context }: Request): boolean =>
  fits(grant.action, action) &&
  fits(grant.resource, resource) &&
  Object.entries(grant.conditions).every(([operator, keys]) =>
    Object.entries(keys).every(([key, wanted]) => holds(operator, wanted, context[key])),
  );
