#!/usr/bin/env node
import { addAccessCommands } from './program/access.ts';
import { addManifestCommands } from './program/manifest.ts';
import { program } from './program/root.ts';
import { addSetupCommands } from './program/setup.ts';
import { addSnapshotCommands } from './program/snapshots.ts';
import { addTokenCommands } from './program/tokens.ts';
import { log, present } from './views/terminal.ts';

// The SDK is bundled at a version that supports this Node, so its notice is nothing that a user can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

// Each command's code loads only when it runs, which keeps `--help` quick.
addManifestCommands();
addTokenCommands();
addAccessCommands();
addSnapshotCommands();
addSetupCommands();

void program.parseAsync().catch(async (error: unknown) => {
  // It brings zod, which `--help` can do without.
  const { failureOf } = await import('../lib/core/failure.ts');
  present(program.opts(), { failures: [failureOf(log, { subject: '' }, error)] }, () => '');
});
