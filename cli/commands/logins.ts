import { hasFilter, loginFilter, type LoginFilter } from '../../events/by-hand.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { distinct } from '../../lib/core/group-by.ts';
import { describeFailure } from '../../lib/core/wording.ts';
import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { listLogins, loginListSchema } from '../../lib/logins/live/logins.ts';
import { revocationSchema, revokeLogins } from '../../lib/logins/live/revoke.ts';
import { withRun } from '../run/command-run.ts';
import { runRemotely } from '../run/remote.ts';
import { stopGracefully } from '../run/signals.ts';
import { manifestOrEnvironment } from '../run/source.ts';
import { confirm, requireTerminal } from '../views/confirm.ts';
import { renderLogins } from '../views/logins.ts';
import { count, log, present, print, warnOnce, type Globals } from '../views/terminal.ts';

interface LoginsFlags extends Partial<LoginFilter> {
  readonly cluster?: string;
  readonly revoke?: boolean;
  readonly yes?: boolean;
  readonly remote?: boolean;
}

function filterOf({ user, method, role, revoke, yes }: LoginsFlags): LoginFilter {
  // An empty one is most likely a shell variable that was not set.
  const filter = loginFilter.safeParse({ user, method, role }).data;
  if (!filter) throw new StewardError('usage', '--user, --method and --role take 1 to 256 characters.');
  if (yes && !revoke) throw new StewardError('usage', '--yes needs --revoke.');
  if (revoke && !hasFilter(filter)) {
    throw new StewardError('usage', '--revoke needs --user, --method or --role', {
      remedy: "To end every login, pass --method '*'.",
    });
  }
  return filter;
}

export async function logins(globals: Globals, flags: LoginsFlags): Promise<void> {
  const { cluster, revoke, yes, remote } = flags;
  const filter = filterOf(flags);
  if (revoke && !yes) requireTerminal('Pass --yes.');

  await withRun(remote ? globals : manifestOrEnvironment(globals), async (run, loaded) => {
    const list = await (remote
      ? runRemotely(run, loaded, sweepTokens, { cluster, logins: filter }, loginListSchema)
      : listLogins(run, cluster, filter));
    const shown = renderLogins(list.logins, Date.now());
    const total = count(list.logins.length, 'login');
    if (!revoke || list.logins.length === 0) {
      present(globals, { ...list, revoked: [] }, () => shown);
      if (list.logins.length > 0) log.info(`${total}.`);
      else if (list.failures.length === 0)
        log.info(hasFilter(filter) ? 'No login matches.' : 'Nobody is logged in.');
      return;
    }

    (globals.json ? log.info : print)(shown);
    for (const warning of list.warnings) warnOnce(warning);
    if (!yes) {
      for (const failure of list.failures) log.error(describeFailure(failure));
      await confirm(`Revoke ${total}?`);
    }
    const listed = list.logins.map((login) => ({ cluster: login.cluster, accessorId: login.accessorId }));
    if (!remote) stopGracefully(run);
    const { revoked, warnings, failures } = await (remote
      ? runRemotely(run, loaded, sweepTokens, { logins: filter, revokeLogins: listed }, revocationSchema)
      : revokeLogins(run, filter, listed));
    const result = {
      logins: list.logins,
      revoked,
      warnings: distinct([...list.warnings, ...warnings]),
      failures: [...list.failures, ...failures],
    };
    present(
      globals,
      result,
      () =>
        `Revoked ${revoked.length} of ${total}.\nAnyone whom the identity provider or AWS still admits can log in again.`,
    );
  });
}
