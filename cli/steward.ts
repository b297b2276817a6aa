#!/usr/bin/env node
import { program } from './program/all.ts';
import { log, present } from './views/terminal.ts';

// The SDK is bundled at a version that supports this Node, so its notice is nothing that a user can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

void program.parseAsync().catch(async (error: unknown) => {
  // It brings zod, which `--help` can do without.
  const { failureOf } = await import('../lib/core/failure.ts');
  present(program.opts(), { failures: [failureOf(log, { subject: '' }, error)] }, () => '');
});
