// Formats numbers and times for display.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" }); // Swedish uses ISO 8601.

/** @param {number} value */
export function count(value) {
  return Number.isNaN(value) ? "–" : whole.format(value);
}

/** @param {number} value */
export function roughly(value) {
  return Number.isNaN(value) ? "–" : brief.format(value);
}

/** @param {number} value @param {string} one @param {string} many */
export function counted(value, one, many = `${one}s`) {
  return `${count(value)} ${value === 1 ? one : many}`;
}

/** @param {number} value @param {[number, string][]} units From the smallest up. */
function scaled(value, units) {
  if (Number.isNaN(value)) return "–";
  const [size, unit] = units.filter(([least]) => value >= least).at(-1) ?? units[0];
  return `${Number((value / size).toPrecision(value / size < 1000 ? 3 : 4))} ${unit}`;
}

/** @param {number} value */
export function bytes(value) {
  return scaled(value, [
    [1, "B"],
    [2 ** 10, "KiB"],
    [2 ** 20, "MiB"],
    [2 ** 30, "GiB"],
  ]);
}

/** @param {number} seconds */
export function duration(seconds) {
  return scaled(seconds, [
    [1e-6, "µs"],
    [1e-3, "ms"],
    [1, "s"],
  ]);
}

/** @param {number} time Unix milliseconds */
export function moment(time) {
  return clock.format(time);
}

/**
 * Formats the time since `time`, in the largest unit of which at least two have passed.
 * @param {number} time Unix milliseconds
 */
export function age(time) {
  const seconds = Math.max(0, (Date.now() - time) / 1000);
  /** @type {[number, string][]} */
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ];
  const [size, unit] = units.find(([length]) => seconds >= 2 * length) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}
