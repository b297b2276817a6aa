// Loaded into a function's process, ahead of its handler. See shared-clock.ts.
const { subscribe } = require('node:diagnostics_channel');
const { readFileSync, rmSync, writeFileSync } = require('node:fs');
const path = require('node:path');
const timers = require('node:timers/promises');

const folder = process.env.SHARED_CLOCK;
const marker = path.join(folder, 'asleep', String(process.pid));
const realNow = Date.now;
Date.now = () => realNow() + Number(readFileSync(path.join(folder, 'offset'), 'utf8'));

process.on('message', (invocation) => {
  invocation.deadline += Date.now() - realNow();
});

const sleepers = new Set();
let ticker;
timers.setTimeout = (ms, value, { signal }) =>
  new Promise((wake, fail) => {
    signal.throwIfAborted();
    sleepers.add({ until: Date.now() + ms, signal, wake, fail });
    ticker ??= setInterval(tick, 5).unref();
  });

// A run's deadline follows this clock. Shorter timers bound calls, which take real time.
const deadlines = new Map();
const real = { setTimeout, clearTimeout };
globalThis.setTimeout = (callback, ms, ...rest) => {
  const timer = real.setTimeout(callback, ms, ...rest);
  if (ms > 100_000) deadlines.set(timer, { until: Date.now() + ms, callback });
  return timer;
};
globalThis.clearTimeout = (timer) => {
  deadlines.delete(timer);
  real.clearTimeout(timer);
};

const calls = new Set();
subscribe('undici:request:create', ({ request }) => calls.add(request));
for (const end of ['trailers', 'error'])
  subscribe(`undici:request:${end}`, ({ request }) => calls.delete(request));
subscribe('http.client.request.start', ({ request }) =>
  calls.add(request.once('close', () => calls.delete(request))),
);

let announced;
function announce(until) {
  if (until === announced) return;
  announced = until;
  if (until) writeFileSync(marker, String(until));
  else rmSync(marker, { force: true });
}

function tick() {
  if (sleepers.size === 0) {
    // A warm process that ticked on would spend more time on it than on its work.
    clearInterval(ticker);
    ticker = undefined;
    announce(undefined);
    return;
  }
  const now = Date.now();
  for (const [timer, { until, callback }] of deadlines) {
    if (until > now) continue;
    clearTimeout(timer);
    callback();
  }
  const due = [...sleepers].filter(({ until, signal }) => until <= now || signal.aborted);
  const isAsleep = due.length === 0 && calls.size === 0;
  announce(isAsleep ? Math.min(...[...sleepers].map(({ until }) => until)) : undefined);
  for (const sleeper of due) {
    sleepers.delete(sleeper);
    if (sleeper.signal.aborted) sleeper.fail(sleeper.signal.reason);
    else sleeper.wake();
  }
}
