// Tells the page when the tree has changed.
//
// A browser allows only six connections to a host across all its tabs. So each tab uses one stream, and closes it while
// the tab is hidden. The stream carries only signals, after which the page reloads what it shows. That keeps the page's
// work the same however often the tree changes.

import { open, urlOf } from "./api.js";
import { deadline, repeat } from "./pace.js";

const WINDOW = 400;
const RETRY = 2000;
const SILENCE = 15_000; // Three times the interval between the server's progress events.

/**
 * Calls `changed` after changes, and also whenever a stream starts. The call at the start covers the changes that were
 * missed after a lost connection or after `compacted`, which ends the stream.
 * @param {AbortSignal} signal @param {() => void} changed
 */
export function followChanges(signal, changed) {
  const url = urlOf("events", "/", { delivery: "signal", window: WINDOW });
  repeat(RETRY, signal, async () => {
    const limit = deadline(SILENCE, signal);
    document.addEventListener("visibilitychange", limit.end, { signal: limit.signal });
    try {
      for await (const line of linesOf(await open(url, limit.signal))) {
        limit.extend();
        if (line === "event: start" || line === "event: signal") changed();
      }
    } catch {
      // The error is shown elsewhere: monitor.js reports an unreachable server, and each view reports a refused login.
    } finally {
      limit.end();
    }
  });
}

/**
 * Yields the lines of an event stream. EventSource cannot be used, because it cannot send an Authorization header.
 * @param {Response} response
 */
async function* linesOf(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}
