import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { audit as auditHere, auditSchema } from '../../lib/tokens/migration/audit.ts';
import { withRun } from '../run/command-run.ts';
import { runRemotely } from '../run/remote.ts';
import { manifestOrEnvironment } from '../run/source.ts';
import { renderAudit, renderAuditCsv, summariseAudit } from '../views/audit.ts';
import { present, say, type Globals } from '../views/terminal.ts';

interface AuditFlags {
  readonly cluster?: string;
  readonly format: 'table' | 'csv';
  readonly strict?: boolean;
  readonly remote?: boolean;
}

export async function audit(
  globals: Globals,
  { cluster, format, strict, remote }: AuditFlags,
): Promise<void> {
  const result = await withRun(remote ? globals : manifestOrEnvironment(globals), (run, loaded) =>
    remote
      ? runRemotely(run, loaded, sweepTokens, { cluster, audit: true }, auditSchema)
      : auditHere(run, cluster),
  );
  present(globals, result, () =>
    format === 'csv' ? renderAuditCsv(result) : renderAudit(result, Date.now()),
  );
  if (result.tokens.length > 0) say(summariseAudit(result));
  if (strict && result.tokens.some(({ findings }) => findings.length > 0)) process.exitCode = 1;
}
