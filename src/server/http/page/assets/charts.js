// The view with charts of this member's rates and latencies, drawn from the readings in monitor.js.

import { chart } from "./chart.js";
import { html, render } from "./dom.js";
import { bytes, count, duration, roughly } from "./format.js";
import { quantile, rate, total } from "./metrics.js";
import { INTERVAL, monitor, readings } from "./monitor.js";
import { frame } from "./widgets.js";

/** @typedef {import("./metrics.js").Reading} Reading */
/** @typedef {(before: Reading, after: Reading) => number} Measure */

const REQUESTS = "rookery_request_duration_seconds";

/** @param {string} name @param {Record<string, string>} [labels] @returns {Measure} */
const perSecond = (name, labels) => (before, after) => rate(before, after, name, labels);

/** @param {string} name @param {Record<string, string>} [labels] @returns {Record<string, Measure>} */
const percentiles = (name, labels) => ({
  p50: (before, after) => quantile(0.5, before, after, name, labels),
  p99: (before, after) => quantile(0.99, before, after, name, labels),
});

/** @type {[title: string, lines: Record<string, Measure>, format: (value: number) => string, least: number][]} */
const CHARTS = [
  [
    "Requests a second",
    {
      reads: perSecond(`${REQUESTS}_count`, { kind: "read" }),
      writes: perSecond(`${REQUESTS}_count`, { kind: "write" }),
    },
    roughly,
    10,
  ],
  ["Read latency", percentiles(REQUESTS, { kind: "read" }), duration, 1e-4],
  ["Write latency", percentiles(REQUESTS, { kind: "write" }), duration, 1e-3],
  ["Watch events a second", { events: perSecond("rookery_watch_events_total") }, roughly, 10],
  ["Log sync", percentiles("rookery_log_sync_duration_seconds"), duration, 1e-3],
  ["Serving thread", { busy: perSecond("rookery_loop_cpu_seconds_total") }, (share) => `${count(100 * share)} %`, 1],
];

/** @type {[title: string, metric: string, format: (value: number) => string][]} */
const TILES = [
  ["Sessions", "rookery_sessions", count],
  ["Connections", "rookery_connections", count],
  ["Nodes", "rookery_nodes", count],
  ["Watches", "rookery_watches", count],
  ["Streams", "rookery_streams", count],
  ["Memory", "process_resident_memory_bytes", bytes],
];

/** @param {Measure} measure */
function pointsOf(measure) {
  return readings.slice(1).map((after, place) => {
    const before = readings[place];
    // No readings are taken while the tab is hidden. Leave a gap there, because an average over that time would
    // mislead.
    return { time: after.time, value: after.time - before.time > 5 * INTERVAL ? NaN : measure(before, after) };
  });
}

/** @param {HTMLElement} root @param {AbortSignal} signal */
export function showCharts(root, signal) {
  const body = frame(root, "Charts", "This member’s figures, since you opened the page.");
  const draw = () => {
    const last = readings.at(-1) ?? { time: 0, series: [] };
    render(
      body,
      html(
        "dl",
        { class: "tiles" },
        TILES.map(([title, metric, format]) =>
          html("div", { class: "card" }, html("dt", {}, title), html("dd", {}, format(total(last, metric)))),
        ),
      ),
      html(
        "div",
        { class: "charts" },
        CHARTS.map(([title, lines, format, least]) =>
          chart(
            title,
            Object.entries(lines).map(([name, measure]) => ({ name, points: pointsOf(measure) })),
            format,
            least,
          ),
        ),
      ),
    );
  };
  monitor.addEventListener("reading", draw, { signal });
  draw();
}
