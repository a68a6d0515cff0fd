// Finds a node's most recent changes. The server lists changes oldest first and a busy node can have millions, so this
// searches for a zxid near the end to start from.

import { Failure, get } from "./api.js";

const SHOWN = 20;
const PROBE = 200; // The most changes to ask for in one request.
const DATA_BYTES = 256 * 1024; // Data is loaded for as many of the newest changes as fit in this size.

export class History {
  /** @type {Change[]} Consecutive changes, oldest first. */
  changes = [];
  /** Whether the server has earlier changes that are not shown. */
  cut = false;
  /** @type {Zxid | undefined} */
  #position;
  #path;
  #signal;

  /** @param {string} path @param {AbortSignal} signal */
  constructor(path, signal) {
    this.#path = path;
    this.#signal = signal;
  }

  /**
   * Reads new changes, at least up to the zxid `now`.
   * @param {bigint} now
   */
  async update(now) {
    try {
      await this.#readOn(now);
    } catch (error) {
      if (!(error instanceof Failure && error.code === "Compacted")) throw error;
      this.#position = undefined;
      await this.#readOn(now);
    }
  }

  /** @param {bigint} now */
  async #readOn(now) {
    let page = await this.#list({ after: this.#position });
    const skips = !reaches(page, now);
    if (skips) page = await this.#findEnd(BigInt(page.changes[0].zxid) - 1n, now);
    const follows = this.#position !== undefined && !skips;
    const earlier = follows ? this.changes : [];
    this.changes = [...earlier, ...(await this.#withData(page.changes.slice(-SHOWN)))].slice(-SHOWN);
    this.cut = skips || (follows && this.cut) || earlier.length + page.changes.length > SHOWN;
    this.#position = page.position;
  }

  /**
   * Searches backwards from `now` for a starting zxid that gives at least SHOWN changes, but no more than fit in one
   * response.
   * @param {bigint} crowded Too many changes follow this zxid. @param {bigint} now
   */
  async #findEnd(crowded, now) {
    let [enough, tooFar] = [BigInt(SHOWN), now - crowded];
    let best = await this.#list({ after: now - min(enough, tooFar) });
    while (best.changes.length < SHOWN && tooFar - enough > 1n) {
      const reach = min(8n * enough, (enough + tooFar) / 2n);
      const page = await this.#list({ after: now - reach });
      if (reaches(page, now)) [best, enough] = [page, reach];
      else tooFar = reach;
    }
    return best;
  }

  /** @param {Change[]} changes */
  async #withData(changes) {
    let size = 0;
    const fitting = [...changes].reverse().filter(({ stat }) => (size += stat.data_length ?? 0) <= DATA_BYTES);
    const oldest = fitting.at(-1);
    if (!oldest) return changes;
    const page = await this.#list({ after: BigInt(oldest.zxid) - 1n, limit: fitting.length, data: true });
    return changes.map((change) => page.changes.find((other) => keyOf(other) === keyOf(change)) ?? change);
  }

  /** @param {import("./api.js").Query} query */
  #list(query) {
    return get("history", this.#path, { limit: PROBE, ...query }, this.#signal);
  }
}

/**
 * Returns a key that distinguishes the changes of one node, even within one transaction.
 * @param {Change} change
 */
function keyOf({ zxid, type, stat }) {
  return `${zxid} ${type} ${stat.version} ${stat.aversion}`;
}

/** @param {Answers["history"]} page @param {bigint} zxid */
function reaches(page, zxid) {
  return !page.more || BigInt(page.position) >= zxid;
}

/** @param {bigint} a @param {bigint} b */
function min(a, b) {
  return a < b ? a : b;
}
