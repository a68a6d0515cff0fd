// A line chart of the last few minutes.

import { html, svg } from "./dom.js";
import { card } from "./widgets.js";

/** @typedef {{name: string, points: {time: number, value: number}[]}} Line A value of NaN leaves a gap. */

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [440, 190, 60, 424, 12, 162];
const MINUTE = 60_000;

/**
 * Rounds `value` up to 1, 2 or 4 times a power of ten, so that the middle of the scale is a round number too.
 * @param {number} value
 */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4].find((step) => power * step >= value) ?? 10);
}

/**
 * @param {string} title
 * @param {Line[]} lines
 * @param {(value: number) => string} format
 * @param {number} least The scale reaches at least this far.
 */
export function chart(title, lines, format, least) {
  const points = lines.flatMap((line) => line.points);
  const now = points.at(-1)?.time ?? 0;
  const minutes = now - (points[0]?.time ?? 0) > MINUTE ? 5 : 1;
  const top = ceiling(Math.max(least, ...points.map(({ value }) => value || 0)));
  /** @param {number} time */
  const x = (time) => (RIGHT - ((RIGHT - LEFT) * (now - time)) / (minutes * MINUTE)).toFixed(1);
  /** @param {number} value */
  const y = (value) => (BOTTOM - ((BOTTOM - TOP) * value) / top).toFixed(1);

  /** @param {Line} line */
  const outline = (line) =>
    line.points
      .map(({ time, value }, place) => {
        if (Number.isNaN(value)) return "";
        const joined = place > 0 && !Number.isNaN(line.points[place - 1].value);
        return joined ? `L${x(time)} ${y(value)}` : `M${x(time)} ${y(value)}h0`; // "h0" makes a single point visible.
      })
      .join("");

  const legend = lines.map((line, place) =>
    html(
      "span",
      { class: `legend series-${place}` },
      `${line.name} `,
      html("b", {}, format(line.points.at(-1)?.value ?? NaN)),
    ),
  );
  return card(
    title,
    legend,
    svg(
      "svg",
      { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Chart of ${title}` },
      [0, top / 2, top].flatMap((level) => [
        svg("line", { x1: LEFT, x2: RIGHT, y1: y(level), y2: y(level) }),
        svg("text", { x: LEFT - 8, y: y(level), dy: 4, "text-anchor": "end" }, level ? format(level) : "0"),
      ]),
      svg("text", { x: LEFT, y: BOTTOM + 18 }, `${minutes} min ago`),
      svg("text", { x: RIGHT, y: BOTTOM + 18, "text-anchor": "end" }, "now"),
      lines.map((line, place) => svg("path", { class: `series-${place}`, d: outline(line) })),
    ),
  );
}
