// The data behind the tree view: one page of children for each expanded node.

import { Failure, get, outcome } from "./api.js";
import { childOf, justBefore, namesOf } from "./path.js";

const PAGE = 100;
// Reads at once. This leaves browser connections free for the stream, the node, the metrics and a click.
const READERS = 2;

export class Folder {
  /** For each page visited up to the current one, the name after which that page starts. */
  starts = [""];
  /** @type {Answers["children"] | Failure | null} */
  page = null;
  /** @type {bigint | null} The zxid at which this page was first read. Later changes are highlighted. */
  since = null;
  /** Reads are numbered, so that a response is dropped if a later one has arrived or the page has been turned. */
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
   * Expands a node, or reloads its current page if it is already expanded.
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
      if (!page.temporary || !folder.page) folder.page = page;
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
   * Moves to the next or previous page. Returns false if there is no such page.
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
   * Expands every ancestor of `path`, and turns each to the page that contains the next name in the path.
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

  /** Reloads all the visible folders. */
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
