import { Option } from '@commander-js/extra-typings';
import { acceptEmpty, examples, overwrite, yes } from './options.ts';
import { program } from './root.ts';
import { addSynthCommand } from './synth.ts';

/** In the order that a user meets them. */
export function addSetupCommands(): void {
  program
    .command('demo')
    .description('watch Steward work on real agents, on this machine and with no AWS account')
    .addHelpText('after', examples('steward demo'))
    .action(async () => (await import('../commands/demo.ts')).demo(program.opts()));

  program
    .command('sandbox')
    .description('start real agents and a stand-in for AWS on this machine, until Ctrl-C')
    .option('--deploy', "run your manifest's functions there, on agents that stand in for its clusters")
    .addHelpText('after', examples('steward sandbox', 'steward -f prod.yaml sandbox --deploy'))
    .action(async ({ deploy }) =>
      deploy
        ? (await import('../commands/sandbox-deploy.ts')).deployInSandbox(program.opts())
        : (await import('../commands/sandbox.ts')).sandbox(program.opts()),
    );

  program
    .command('init')
    .description("use your token once to mint Steward's own credential into its secret")
    .argument('<cluster>', 'a cluster of the manifest')
    .option('--bootstrap', "bootstrap a new cluster's ACL system, in place of using your token")
    .addOption(acceptEmpty)
    .addOption(overwrite)
    .addHelpText('after', examples('NOMAD_TOKEN=... steward init apps', 'steward init apps --bootstrap'))
    .action(async (name, options) =>
      (await import('../commands/init.ts')).init(program.opts(), name, options),
    );

  addSynthCommand();

  program
    .command('uninstall')
    .description("end Steward's hold on a cluster, and leave its objects and volumes as they are")
    .argument('<cluster>', 'a cluster of the manifest')
    .addOption(
      new Option(
        '--tokens <fate>',
        'what becomes of the tokens; keep leaves each consumer one that does not expire',
      )
        .choices(['keep', 'revoke'] as const)
        .makeOptionMandatory(),
    )
    .addOption(yes)
    .addHelpText('after', examples('NOMAD_TOKEN=... steward uninstall apps --tokens keep'))
    .action(async (name, options) =>
      (await import('../commands/uninstall.ts')).uninstall(program.opts(), name, options),
    );
}
