// The program with every command.

import { addAccessCommands } from './access.ts';
import { exitCodesHelp } from './exit-codes.ts';
import { addHelpCommands } from './help.ts';
import { addManifestCommands } from './manifest.ts';
import { program } from './root.ts';
import { addSetupCommands } from './setup.ts';
import { addSnapshotCommands } from './snapshots.ts';
import { addTokenCommands } from './tokens.ts';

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

program.addHelpText('afterAll', exitCodesHelp);

export { program };
