import type * as z from 'zod';

/** An error as AWS sends it. The SDK throws it with `type` as its name. */
export class AwsFault extends Error {
  readonly status: number;

  constructor(type: string, message = type, status = 400) {
    super(message);
    this.name = type;
    this.status = status;
  }
}

export function validate<Input>(schema: z.ZodType<Input>, input: unknown): Input {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
  throw new AwsFault('ValidationException', problems.join('; '));
}
