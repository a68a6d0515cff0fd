// Reads Prometheus's text format, and turns two readings into rates and percentiles.

/** @typedef {{name: string, labels: Record<string, string>, value: number}} Series */
/** @typedef {{time: number, series: Series[]}} Reading The time is in milliseconds. */

/** @param {string} text @returns {Series[]} */
export function parseMetrics(text) {
  return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)/gm)].map(([, name, labels = "", value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map(([, key, text]) => [key, text])),
    value: Number(value),
  }));
}

/** @param {Reading} reading @param {string} name @param {Record<string, string>} labels */
function select(reading, name, labels) {
  const wanted = Object.entries(labels);
  return reading.series.filter((one) => one.name === name && wanted.every(([key, text]) => one.labels[key] === text));
}

/**
 * Returns the sum of the matching series, or NaN if none matches.
 * @param {Reading} reading @param {string} name @param {Record<string, string>} labels
 */
export function total(reading, name, labels = {}) {
  const found = select(reading, name, labels);
  return found.length ? found.reduce((sum, one) => sum + one.value, 0) : NaN;
}

/**
 * Returns a counter's growth per second, or NaN if the counter fell because the server restarted.
 * @param {Reading} before @param {Reading} after @param {string} name @param {Record<string, string>} labels
 */
export function rate(before, after, name, labels = {}) {
  const growth = total(after, name, labels) - total(before, name, labels);
  return growth >= 0 ? (1000 * growth) / (after.time - before.time) : NaN;
}

/**
 * Returns a quantile of the samples that a histogram gained between two readings, interpolated within its bucket as
 * Prometheus does. Returns NaN if there are no new samples.
 * @param {number} share
 * @param {Reading} before @param {Reading} after @param {string} name @param {Record<string, string>} labels
 */
export function quantile(share, before, after, name, labels = {}) {
  const buckets = select(after, `${name}_bucket`, labels).map((one) => ({
    bound: Number(one.labels.le),
    count: one.value - total(before, `${name}_bucket`, one.labels),
  }));
  const rank = share * (buckets.at(-1)?.count ?? 0);
  if (!(rank > 0)) return NaN;
  const place = buckets.findIndex(({ count }) => count >= rank);
  const [low, high] = [buckets[place - 1] ?? { bound: 0, count: 0 }, buckets[place]];
  if (place === buckets.length - 1) return low.bound; // The last bucket has no upper bound.
  return low.bound + ((high.bound - low.bound) * (rank - low.count)) / (high.count - low.count);
}
