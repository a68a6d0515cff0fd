// What the tree shows: one page of children for each node that is open.

import { Failure, get, outcome } from "./api.js";
import { childOf, justBefore, namesOf } from "./path.js";

const PAGE = 100;
const READERS = 2; // Leaves connections for the stream, the node, the metrics and a click.

export class Folder {
  /** The names after which the pages start, from the first that was seen to the one on show. */
  starts = [""];
  /** @type {Answers["children"] | Failure | null} */
  page = null;
  /** @type {bigint | null} The zxid at which this page was first read. Later changes are news. */
  since = null;
  /** Reads are numbered, so that one that is overtaken, or was for another page, is dropped. */
  reads = { begun: 0, settled: 0 };

  get entries() {
    return this.page instanceof Failure ? [] : (this.page?.children ?? []);
  }

  get more() {
    return !(this.page instanceof Failure) && Boolean(this.page?.more);
  }

  /** @param {string[]} starts */
  turnTo(starts) {
    this.starts = starts;
    this.since = null;
    this.reads.settled = this.reads.begun;
  }
}

export class Folders {
  /** @type {Map<string, Folder>} */
  open = new Map();
  #signal;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#signal = signal;
  }

  /**
   * Opens a node, or reads its page again.
   * @param {string} path
   */
  async read(path) {
    const folder = this.open.get(path) ?? new Folder();
    this.open.set(path, folder);
    const [number, after] = [++folder.reads.begun, folder.starts.at(-1)];
    const page = await outcome(get("children", path, { after, limit: PAGE, stat: true }, this.#signal));
    if (number <= folder.reads.settled) return folder;
    folder.reads.settled = number;
    if (page instanceof Failure) {
      if (!page.passing || !folder.page) folder.page = page;
    } else {
      folder.page = page;
      folder.since ??= BigInt(page.zxid);
    }
    return folder;
  }

  /** @param {string} path */
  close(path) {
    for (const other of this.open.keys()) {
      if (other === path || other.startsWith(childOf(path, ""))) this.open.delete(other);
    }
  }

  /**
   * Goes a page on or back. False if there is none.
   * @param {string} path @param {boolean} onward
   */
  async turn(path, onward) {
    const folder = this.open.get(path);
    const last = folder?.entries.at(-1)?.name ?? "";
    if (!folder || !(onward ? folder.more && last !== folder.starts.at(-1) : folder.starts.length > 1)) return false;
    folder.turnTo(onward ? [...folder.starts, last] : folder.starts.slice(0, -1));
    await this.read(path);
    return true;
  }

  /**
   * Opens the way to a node, at the pages where each name is or would be.
   * @param {string} path
   */
  async reveal(path) {
    let parent = "/";
    for (const name of namesOf(path)) {
      let folder = this.open.get(parent);
      if (!folder?.page) folder = await this.read(parent);
      if (!folder.entries.some((entry) => entry.name === name) && (folder.more || folder.starts.length > 1)) {
        folder.turnTo(["", justBefore(name)]);
        await this.read(parent);
      }
      parent = childOf(parent, name);
    }
  }

  /** Reads again all that are on show. */
  async refresh() {
    const queue = this.#shown("/");
    await Promise.all(
      Array.from({ length: READERS }, async () => {
        for (let path = queue.shift(); path; path = queue.shift()) {
          if (this.open.has(path)) await this.read(path);
        }
      }),
    );
  }

  /** @param {string} path @returns {string[]} */
  #shown(path) {
    const folder = this.open.get(path);
    return folder ? [path, ...folder.entries.flatMap(({ name }) => this.#shown(childOf(path, name)))] : [];
  }
}
