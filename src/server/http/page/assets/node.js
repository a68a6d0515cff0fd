// The panel for the selected node: its value, stat, ACL and history.

import { Failure, get, outcome } from "./api.js";
import { html, render } from "./dom.js";
import { bytes, count, counted, moment } from "./format.js";
import { History } from "./history.js";
import { oneAtATime } from "./pace.js";
import { namesOf } from "./path.js";
import { address } from "./route.js";
import { badge, card, code, explain, muted, notice, sessionLink, table } from "./widgets.js";

const SHOWN_CHARACTERS = 65_536;
const SHOWN_BYTES = 4096;
const PERMISSIONS = new Map([
  ["c", "create"],
  ["d", "delete"],
  ["r", "read"],
  ["w", "write"],
  ["a", "admin"],
]);
const NEED = "This node’s ACL does not let you read it.";

export class NodePanel {
  element = html("section", { class: "stack", "aria-label": "Node" });
  /** @type {Reader | undefined} */
  #reader;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    signal.addEventListener("abort", () => this.#reader?.life.abort());
  }

  /** @param {string} path */
  show(path) {
    this.#reader?.life.abort();
    this.#reader = new Reader(path, this.element);
    this.#reader.refresh();
  }

  async refresh() {
    await this.#reader?.refresh();
  }
}

/** Keeps the panel up to date for one path. */
class Reader {
  life = new AbortController();
  /** @type {Answers["acl"] | Failure | undefined} */
  #node;
  /** @type {Answers["nodes"] | Failure | undefined} */
  #value;
  /** @type {Failure | void | null} Null until the history has been read. */
  #historyFailure = null;
  /** The member's last zxid when the node was read. */
  #now = 0n;
  #path;
  #panel;
  #history;

  /** @param {string} path @param {HTMLElement} panel */
  constructor(path, panel) {
    this.#path = path;
    this.#panel = panel;
    this.#history = new History(path, this.life.signal);
  }

  refresh = oneAtATime(() => this.#read());

  #readHistory = oneAtATime(async () => {
    this.#historyFailure = await outcome(this.#history.update(this.#now));
    this.#draw();
  });

  async #read() {
    // Read the ACL first. Its response includes the stat, which shows whether the value, which may be large, has
    // changed.
    const node = await outcome(get("acl", this.#path, {}, this.life.signal));
    if (node instanceof Failure && node.temporary && this.#node) return;
    if (!(node instanceof Failure) && !this.#hasValueOf(node.stat)) {
      this.#value = await outcome(get("nodes", this.#path, {}, this.life.signal));
    }
    this.#node = node;
    this.#draw();
    if (!node.zxid || (node instanceof Failure && node.code !== "NoNode")) return;
    this.#now = BigInt(node.zxid);
    // Not awaited, so that a search through a long history does not delay the next update of the value.
    this.#readHistory();
  }

  /** @param {Stat} stat */
  #hasValueOf(stat) {
    const had = this.#value instanceof Failure ? undefined : this.#value?.stat;
    return had?.mzxid === stat.mzxid && had.aversion === stat.aversion;
  }

  #draw() {
    const [node, value, path] = [this.#node, this.#value, this.#path];
    if (this.life.signal.aborted || !node) return;
    const history = historyCard(this.#history, this.#historyFailure);
    if (!(node instanceof Failure)) {
      render(
        this.#panel,
        title(path, node.stat),
        value instanceof Failure ? explain(value, NEED) : value && valueCard(value),
        html("div", { class: "halves" }, statCard(node.stat), aclCard(node)),
        history,
      );
    } else if (node.code === "NoNode") {
      render(
        this.#panel,
        title(path),
        notice("There is no such node", ["It will appear here if it is created."]),
        history,
      );
    } else {
      render(this.#panel, title(path), explain(node, NEED));
    }
  }
}

/** @param {string} path @param {Stat} [stat] */
function title(path, stat) {
  const names = namesOf(path);
  const ancestors = names
    .slice(0, -1)
    .map((name, place) => html("a", { href: address("tree", `/${names.slice(0, place + 1).join("/")}`) }, `/${name}`));
  return html(
    "div",
    { class: "title" },
    html("h1", {}, ancestors, `/${names.at(-1) ?? ""}`),
    stat?.ephemeral_owner && badge("ephemeral", "accent"),
    Boolean(stat?.num_children) && html("a", { href: address("locks", path) }, "View as a lock"),
  );
}

/** @param {Answers["nodes"]} value */
function valueCard({ data, encoding, stat }) {
  if (!data) return card("Value", "", html("p", { class: "muted" }, "Empty"));
  const isText = encoding === "utf8";
  const isCut = isText ? data.length > SHOWN_CHARACTERS : stat.data_length > SHOWN_BYTES;
  return card(
    "Value",
    `${isCut ? "The start of " : ""}${bytes(stat.data_length)}${isText ? "" : ", binary"}`,
    html("pre", { class: "value", tabindex: 0 }, isText ? data.slice(0, SHOWN_CHARACTERS) : hexDump(atob(data))),
  );
}

/** @param {string} binary A string with one character for each byte, as atob returns. */
function hexOf(binary) {
  return [...binary].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
}

/** @param {string} binary */
function hexDump(binary) {
  return (binary.slice(0, SHOWN_BYTES).match(/.{1,16}/gs) ?? [])
    .map(
      (line, place) =>
        `${(16 * place).toString(16).padStart(4, "0")}  ${hexOf(line).padEnd(47)}  ${line.replace(/[^ -~]/g, ".")}`,
    )
    .join("\n");
}

/** @param {Stat} stat */
function statCard(stat) {
  /** @param {string} name @param {...import("./dom.js").Child} value */
  const fact = (name, ...value) => [html("dt", {}, name), html("dd", {}, ...value)];
  return card(
    "Stat",
    "",
    html(
      "dl",
      { class: "facts" },
      fact("Created", moment(stat.ctime), muted(` · zxid ${stat.czxid}`)),
      fact("Modified", moment(stat.mtime), muted(` · zxid ${stat.mzxid}`)),
      fact("Version", String(stat.version)),
      fact("Children", count(stat.num_children), muted(` · version ${stat.cversion} · zxid ${stat.pzxid}`)),
      stat.ephemeral_owner ? fact("Owner", sessionLink(stat.ephemeral_owner)) : [],
    ),
  );
}

/** @param {Answers["acl"]} node */
function aclCard({ acl, stat }) {
  return card(
    "ACL",
    `Version ${stat.aversion}`,
    table(acl, (_, place) => String(place), [
      ["Who", ({ scheme, id }) => code(`${scheme}:${id}`), "long"],
      [
        "May",
        ({ permissions }) => [...permissions].map((letter) => PERMISSIONS.get(letter)).join(", ") || "nothing",
        "long",
      ],
    ]),
  );
}

/** @param {Change} change */
function excerpt({ type, data, encoding, stat }) {
  if (type === "removed") return "";
  if (data === undefined) return muted(bytes(stat.data_length));
  const start = data.slice(0, 400);
  return html("code", { title: encoding === "utf8" && start }, encoding === "utf8" ? start : hexOf(atob(start)));
}

/** @param {History} history @param {Failure | void | null} failure */
function historyCard({ changes, cut }, failure) {
  /** @param {string} text */
  const say = (text) => card("History", "", html("p", { class: "muted" }, text));
  if (failure === null) return say("Searching…");
  if (failure instanceof Failure && !(failure.temporary && changes.length))
    return say(`${failure.code}: ${failure.message}`);
  if (!changes.length) return say("No change is kept for this path.");
  const labels = { added: "created", data_changed: "set", acl_changed: "ACL set", removed: "deleted" };
  const tones = /** @type {const} */ ({ added: "good", data_changed: "accent", acl_changed: "warn", removed: "bad" });
  return card(
    "History",
    `${cut ? "The last " : ""}${counted(changes.length, "change")}`,
    table([...changes].reverse(), (_, place) => String(place), [
      ["Zxid", ({ zxid }) => zxid, "number"],
      ["Change", ({ type }) => badge(labels[type], tones[type])],
      // The stat records the time only for these two kinds of change.
      ["Time", ({ type, stat }) => (type === "added" || type === "data_changed") && moment(stat.mtime)],
      ["Version", ({ type, stat }) => type !== "removed" && String(stat.version), "number"],
      ["Value", excerpt, "excerpt"],
    ]),
  );
}
