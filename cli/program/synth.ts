import { InvalidArgumentError } from '@commander-js/extra-typings';
import { examples } from './options.ts';
import { program } from './root.ts';

/** Parses a flag whose items have commas between them, and adds them to those of the same flag before it. */
const listOf =
  (item: RegExp, example: string) =>
  (text: string, earlier: string[] = []): string[] => {
    const items = text.split(',');
    if (items.every((one) => item.test(one))) return [...earlier, ...items];
    throw new InvalidArgumentError(`Give a list such as ${example}.`);
  };

/** For a list whose order means nothing, and so must not change the output. */
const setOf =
  (item: RegExp, example: string) =>
  (text: string, earlier?: string[]): string[] =>
    [...new Set(listOf(item, example)(text, earlier))].toSorted();

function wholeNumber(text: string): number {
  if (/^\d{1,4}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, such as 30.');
}

export function addSynthCommand(): void {
  program
    .command('synth')
    .description('write the stack as a Terraform module, a template and zips')
    .option('--out <folder>', 'where to write them', 'steward.out')
    .option('--vpc', 'run the functions in a VPC')
    .option(
      '--vpc-endpoints <services>',
      'add endpoints for these services, or `all` that are called',
      setOf(/^\w+$/, 'events,ssm'),
    )
    .option(
      '--auto-scaling-groups <labels>',
      'a lasting label for each group whose instances get volumes and are drained',
      setOf(/^[a-z\d][\w.-]{0,63}$/i, 'workers,storage'),
    )
    .option('--spot-interruptions', 'drain a node on its Spot warning')
    .option('--ec2-state-changes', 'follow every instance of the account and region')
    .option(
      '--existing-secrets <tokens>',
      'the tokens whose secrets exist already, or `all`',
      setOf(/^\S+$/, 'apps/ci,mesh/web'),
    )
    .option('--encryption-key', "encrypt the tokens' secrets with a key of your own")
    .option(
      '--referenced-keys <regions>',
      "for each other key of the manifest's secrets, its region or `local`",
      listOf(/^(local|[a-z]+(-[a-z]+)+-\d+)$/, 'local,eu-west-1'),
    )
    .option('--event-bus', 'use an event bus of your own')
    .option('--alarm-topic', 'notify a topic of your own')
    .option('--no-alarms', 'make no alarms')
    .option('--no-dashboard', 'make no dashboard')
    .option('--no-wait-for-clusters', 'let a deployment succeed while a cluster is down')
    .option('--run-every <minutes>', 'the time between scheduled runs, in place of 15', wholeNumber)
    .option('--log-retention <days>', 'how long logs are kept, in place of 90', wholeNumber)
    .addHelpText('after', examples('steward synth', 'steward synth --vpc --auto-scaling-groups workers'))
    .action(async (options) => (await import('../commands/synth.ts')).synth(program.opts(), options));
}
