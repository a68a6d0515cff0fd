// Draws the tree, and handles the mouse and the keys of ARIA's tree pattern.

import { Failure } from "./api.js";
import { closest, html, render } from "./dom.js";
import { Folders } from "./folders.js";
import { count } from "./format.js";
import { childOf, parentOf } from "./path.js";
import { address } from "./route.js";

const ITEM = "[role=treeitem]";
const TYPING_PAUSE = 700;

// An item's key is its node's path. The items for "previous page" and "next page" use names that no node can have.
const [BACK, ONWARD] = [".", ".."];

/** @param {Element | null | undefined} item */
function keyOf(item) {
  return item?.getAttribute("data-key") ?? "";
}

export class Tree {
  element = html("ul", { role: "tree", "aria-label": "Nodes" });
  #folders;
  #selected = "/";
  /** The key of the item that gets the focus when the user tabs into the tree. */
  #current = "/";
  #typed = { text: "", time: 0 };

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#folders = new Folders(signal);
    this.element.addEventListener("click", (event) => this.#click(event));
    this.element.addEventListener("keydown", (event) => this.#press(event));
    this.#open("/");
  }

  async refresh() {
    await this.#folders.refresh();
    this.#draw();
  }

  /** @param {string} path */
  async select(path) {
    this.#selected = path;
    await this.#folders.reveal(path);
    this.#draw();
    // If the path does not exist, move to its nearest ancestor that does.
    if (path === this.#selected) this.#moveTo(this.#nearest(path));
  }

  /** @returns {HTMLElement[]} */
  #items() {
    return [...this.element.querySelectorAll("li")].filter((item) => item.matches(ITEM));
  }

  /** @param {string} key */
  #nearest(key) {
    const items = new Map(this.#items().map((item) => [keyOf(item), item]));
    while (key !== "/" && !items.has(key)) key = parentOf(key);
    return items.get(key);
  }

  #draw() {
    const hadFocus = this.element.contains(document.activeElement);
    const root = this.#folders.open.get("/")?.page;
    render(this.element, this.#node("/", "/", root instanceof Failure ? undefined : root?.stat, null));
    const current = this.#nearest(this.#current);
    if (current && keyOf(current) !== this.#current) this.#moveTo(current, hadFocus);
  }

  /**
   * @param {string} path @param {string} name @param {Stat | undefined} stat @param {bigint | null} since
   * @returns {HTMLElement}
   */
  #node(path, name, stat, since) {
    const folder = this.#folders.open.get(path);
    const children = stat?.num_children ?? 0;
    const isParent = children > 0 || path === "/";
    const isNews = stat && since !== null && (BigInt(stat.mzxid) > since || BigInt(stat.pzxid) > since);
    const isClosed = !stat && path !== "/";
    const attributes = {
      "aria-selected": path === this.#selected,
      "aria-expanded": isParent ? Boolean(folder) : undefined,
    };
    const row = this.#item(
      path,
      name,
      isClosed ? "closed" : stat?.ephemeral_owner ? "ephemeral" : "",
      attributes,
      // The key changes with each change to the node, which replaces the element and so restarts its animation.
      isNews && html("span", { class: "pulse", "data-key": `${stat.mzxid} ${stat.pzxid}` }),
      html("span", { class: "count" }, isClosed ? "no access" : children > 0 && count(children)),
    );
    if (folder && isParent) {
      const first = folder.starts.length === 2 ? "First page" : "Previous page";
      row.append(
        html(
          "ul",
          { role: "group" },
          folder.starts.length > 1 && this.#item(childOf(path, BACK), `↑ ${first}`, "turn", { "data-turn": "back" }),
          folder.entries.map((entry) => this.#node(childOf(path, entry.name), entry.name, entry.stat, folder.since)),
          folder.more && this.#item(childOf(path, ONWARD), "↓ Next page", "turn", { "data-turn": "onward" }),
          folder.page instanceof Failure && html("li", { role: "none", class: "row hint" }, folder.page.code),
        ),
      );
    }
    return row;
  }

  /**
   * @param {string} key @param {string} name @param {string} style
   * @param {import("./dom.js").Attributes} attributes @param {...import("./dom.js").Child} marks
   */
  #item(key, name, style, attributes, ...marks) {
    const tabindex = key === this.#current ? 0 : -1;
    return html(
      "li",
      { role: "treeitem", "data-key": key, "aria-label": name, tabindex, ...attributes },
      html(
        "div",
        { class: `row ${style}`, title: name },
        html("span", { class: "twisty" }),
        html("span", { class: "name" }, name),
        ...marks,
      ),
    );
  }

  /** @param {HTMLElement | undefined} item @param {boolean} focus */
  #moveTo(item, focus = this.element.contains(document.activeElement)) {
    if (!item) return;
    this.element.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
    item.tabIndex = 0;
    this.#current = keyOf(item);
    if (focus) item.focus({ preventScroll: true });
    item.firstElementChild?.scrollIntoView({ block: "nearest" });
  }

  /** @param {string} path */
  async #open(path) {
    await this.#folders.read(path);
    this.#draw();
  }

  /** @param {string} path */
  #close(path) {
    this.#folders.close(path);
    this.#draw();
  }

  /** @param {string} path @param {boolean} onward */
  async #turn(path, onward) {
    if (!(await this.#folders.turn(path, onward))) return;
    this.#draw();
    this.#moveTo(this.#nearest(childOf(path, this.#folders.open.get(path)?.entries[0]?.name ?? BACK)));
  }

  /** @param {HTMLElement} item */
  #activate(item) {
    const key = keyOf(item);
    if (item.dataset.turn) this.#turn(parentOf(key), item.dataset.turn === "onward");
    else location.hash = address("tree", key);
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const item = closest(event, ".row")?.parentElement;
    if (!item?.matches(ITEM)) return;
    this.#moveTo(item, true);
    const expanded = item.getAttribute("aria-expanded");
    const onTwisty = expanded && closest(event, ".twisty");
    if (expanded === "false") this.#open(keyOf(item));
    else if (onTwisty) this.#close(keyOf(item));
    if (!onTwisty) this.#activate(item);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const item = closest(event, ITEM);
    if (!item || event.altKey || event.ctrlKey || event.metaKey || event.key === "/") return;
    const items = this.#items();
    const [key, place, expanded] = [keyOf(item), items.indexOf(item), item.getAttribute("aria-expanded")];
    const firstChild = item.contains(items[place + 1] ?? null) ? items[place + 1] : undefined;
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowDown: () => this.#moveTo(items[place + 1]),
      ArrowUp: () => this.#moveTo(items[place - 1]),
      ArrowRight: () => (expanded === "false" ? this.#open(key) : this.#moveTo(firstChild)),
      ArrowLeft: () => (expanded === "true" ? this.#close(key) : this.#moveTo(this.#nearest(parentOf(key)))),
      Home: () => this.#moveTo(items[0]),
      End: () => this.#moveTo(items.at(-1)),
      PageDown: () => this.#turn(parentOf(key), true),
      PageUp: () => this.#turn(parentOf(key), false),
      Enter: () => this.#activate(item),
      " ": () => this.#activate(item),
    };
    if (event.key in actions) actions[event.key]();
    else if (event.key.length === 1) this.#seek(event, items, place);
    else return;
    event.preventDefault();
  }

  /**
   * Moves to the next item whose name starts with what is being typed.
   * @param {KeyboardEvent} event @param {HTMLElement[]} items @param {number} place
   */
  #seek(event, items, place) {
    const goesOn = event.timeStamp - this.#typed.time < TYPING_PAUSE;
    const text = (goesOn ? this.#typed.text : "") + event.key.toLowerCase();
    this.#typed = { text, time: event.timeStamp };
    const from = goesOn ? place : place + 1;
    this.#moveTo([...items.slice(from), ...items].find((item) => item.ariaLabel?.toLowerCase().startsWith(text)));
  }
}
