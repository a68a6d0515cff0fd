// Hears that the tree has changed.
//
// A browser has six connections to a host for all its tabs, so there is one stream, and none while the tab is hidden.
// It carries only signals: the page reads again what it shows, and so does the same work however hot the tree is.

import { open, urlOf } from "./api.js";
import { deadline, repeat } from "./pace.js";

const WINDOW = 400;
const RETRY = 2000;
const SILENCE = 15_000; // Three times the gap between the server's signs of progress.

/**
 * Calls `changed` after changes, and at the start of each stream. That makes up for whatever was missed without one,
 * be it after a lost connection or after `compacted`, which ends the stream.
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
      // The monitor reports a server that is out of reach, and each view a login that is refused.
    } finally {
      limit.end();
    }
  });
}

/**
 * EventSource would do this, but cannot send a login.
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
