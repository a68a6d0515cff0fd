// Polls /metrics while the page is open. The readings feed the charts, and show whether the member is reachable and
// ready.

import { Failure, outcome, send } from "./api.js";
import { byId, render } from "./dom.js";
import { parseMetrics, total } from "./metrics.js";
import { repeat } from "./pace.js";
import { badge } from "./widgets.js";

export const INTERVAL = 2000;
const KEPT = 5 * 60_000;

/** @type {import("./metrics.js").Reading[]} */
export const readings = [];

/** Dispatches a "reading" event after each poll. */
export const monitor = new EventTarget();

export function startMonitor() {
  const { signal } = new AbortController();
  repeat(INTERVAL, signal, async () => {
    const text = await outcome(send("metrics", signal, { login: null, timeout: 5000 }));
    const reading = { time: Date.now(), series: text instanceof Failure ? [] : parseMetrics(text) };
    readings.push(reading);
    while (readings[0].time < reading.time - KEPT) readings.shift();
    showState(reading);
    monitor.dispatchEvent(new Event("reading"));
  });
}

/** @param {import("./metrics.js").Reading} reading */
function showState(reading) {
  /** @param {HTMLElement} state @param {string} trouble */
  const show = (state, trouble = "") => {
    render(byId("state", HTMLElement), state);
    render(byId("trouble", HTMLElement), trouble);
  };
  const id = reading.series.find(({ name }) => name === "rookery_info")?.labels.id;
  if (id === undefined) {
    show(badge("Offline", "bad"), "The server does not answer, so what you see may be out of date. Trying again…");
  } else if (!total(reading, "rookery_ready")) {
    show(badge(`Member ${id}, not ready`, "bad"), "This member has no quorum or is sick, so this may be out of date.");
  } else {
    const leads = total(reading, "rookery_leader") && total(reading, "rookery_voters") > 1;
    show(badge(`Member ${id}${leads ? ", leader" : ""}`, "good"));
  }
}
