const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const pending = new Set<() => void>();

/** Runs `release` once: when the returned function is called, or else when this process ends. */
export function atExit(release: () => void): () => void {
  const releaseOnce = (): void => {
    if (!pending.delete(releaseOnce)) return;
    try {
      release();
    } finally {
      // Only now, so that a second Ctrl-C cannot cut the work short.
      if (pending.size === 0) stopListening();
    }
  };
  if (pending.size === 0) listen();
  pending.add(releaseOnce);
  return releaseOnce;
}

function listen(): void {
  process.on('exit', releaseAll);
  for (const signal of SIGNALS) process.prependListener(signal, onSignal);
}

function stopListening(): void {
  process.off('exit', releaseAll);
  for (const signal of SIGNALS) process.off(signal, onSignal);
}

function releaseAll(): void {
  // Newest first: a process goes before the folder that it writes to.
  for (const release of [...pending].toReversed()) {
    try {
      release();
    } catch (error) {
      process.emitWarning(`The sandbox could not clean up: ${String(error)}`);
    }
  }
}

function onSignal(signal: NodeJS.Signals): void {
  releaseAll();
  // Listening turned off the signal's default effect. Restore it, unless the program has its own plan.
  if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
}
