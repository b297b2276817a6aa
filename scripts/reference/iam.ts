import { blocks, code, codeBlock, table } from './markdown.ts';
import { PLACEHOLDERS, policyOf, TASKS } from './operator-tasks.ts';

const INTRODUCTION = `# IAM policies for operators

These are for the people and pipelines that run \`steward\`. The deployed functions get their own roles from the stack, and
deploying that stack takes the rights of your CDK or Terraform set-up. \`validate\`, \`diff\`, \`try-login\`, \`demo\` and
\`sandbox\` need no AWS access.

Replace each word in capitals. Leave out a resource that you do not have, and a statement that then has none.`;

export const iamPage = (): string =>
  blocks(
    INTRODUCTION,
    table(
      ['Word', 'Stands for'],
      Object.entries(PLACEHOLDERS).map(([word, meaning]) => [code(word), meaning]),
    ),
    ...Object.values(TASKS).flatMap((task) => [
      `## ${task.title}`,
      task.summary,
      codeBlock('json', JSON.stringify(policyOf(task), undefined, 2)),
    ]),
  );
