#!/usr/bin/env node
import { addAccessCommands } from './program/access.ts';
import { addHelpCommands } from './program/help.ts';
import { addManifestCommands } from './program/manifest.ts';
import { program } from './program/root.ts';
import { addSetupCommands } from './program/setup.ts';
import { addSnapshotCommands } from './program/snapshots.ts';
import { addTokenCommands } from './program/tokens.ts';
import { log, present } from './views/terminal.ts';

// The SDK is bundled at a version that supports this Node, so its notice is nothing that a user can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

// Each command's code loads only when it runs, which keeps `--help` quick.
program.commandsGroup('Try it, and set it up:');
addSetupCommands();
program.commandsGroup('Keep the clusters as declared:');
addManifestCommands();
program.commandsGroup('Rotate and use tokens:');
addTokenCommands();
program.commandsGroup('See and control who has access:');
addAccessCommands();
program.commandsGroup('Back up and restore:');
addSnapshotCommands();
program.commandsGroup('Learn the commands:');
addHelpCommands();

void program.parseAsync().catch(async (error: unknown) => {
  // It brings zod, which `--help` can do without.
  const { failureOf } = await import('../lib/core/failure.ts');
  present(program.opts(), { failures: [failureOf(log, { subject: '' }, error)] }, () => '');
});
