// Helpers that repeat work at a limited rate, and pause while the tab is hidden.

/**
 * Resolves after a time, or sooner if `signal` aborts.
 * @param {number} milliseconds @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", end);
  });
}

/** @returns {Promise<unknown>} */
export async function visible() {
  if (!document.hidden) return;
  return new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/**
 * Runs `task` at once and then after each `interval`, one run at a time, until `signal` aborts.
 * @param {number} interval in milliseconds
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} task
 * @returns {() => void} Starts the next run at once. Any number of calls during a run cause one more run.
 */
export function repeat(interval, signal, task) {
  let rest = new AbortController();
  const hurry = () => rest.abort();
  signal.addEventListener("abort", hurry);
  (async () => {
    for (await visible(); !signal.aborted; await visible()) {
      rest = new AbortController();
      await task().catch(reportError);
      await pause(interval, rest.signal);
    }
  })();
  return hurry;
}

/**
 * Returns a signal that aborts when `outer` aborts, when `end()` is called, or after `milliseconds`. Calling `extend()`
 * restarts the timer.
 * @param {number} milliseconds @param {AbortSignal} outer
 */
export function deadline(milliseconds, outer) {
  const inner = new AbortController();
  let timer = 0;
  const end = () => {
    clearTimeout(timer);
    outer.removeEventListener("abort", end);
    inner.abort();
  };
  const extend = () => {
    clearTimeout(timer);
    timer = setTimeout(end, milliseconds);
  };
  extend();
  outer.addEventListener("abort", end);
  if (outer.aborted) end();
  return { signal: inner.signal, extend, end };
}

/**
 * Wraps `task` so that only one run is in progress at a time, and an old response never replaces a newer one. Any
 * number of calls during a run cause one more run.
 * @param {() => Promise<void>} task
 */
export function oneAtATime(task) {
  let last = Promise.resolve();
  let waiting = false;
  return () => {
    if (waiting) return last;
    waiting = true;
    const run = () => {
      waiting = false;
      return task();
    };
    return (last = last.then(run).catch(reportError));
  };
}
