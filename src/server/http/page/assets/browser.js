// The view with the tree on one side and the chosen node on the other.

import { followChanges } from "./changes.js";
import { html } from "./dom.js";
import { NodePanel } from "./node.js";
import { repeat } from "./pace.js";
import { Tree } from "./tree.js";
import { pathField } from "./widgets.js";

// The view also refreshes at this interval in ms, because some changes send no signal: those to a listed child that
// this login may not read, and those to a quota's usage.
const REFRESH_EVERY = 10_000;

/** @param {HTMLElement} root @param {AbortSignal} signal */
export function showBrowser(root, signal) {
  const { form, input } = pathField("tree", "Go to a path");
  const pause = html("button", { type: "button" }, "Pause");
  const tree = new Tree(signal);
  const panel = new NodePanel(signal);
  form.append(pause);
  root.append(html("div", { class: "browser" }, html("aside", {}, form, tree.element), panel.element));

  let paused = false;
  const refreshers = [tree, panel].map((part) => repeat(REFRESH_EVERY, signal, async () => paused || part.refresh()));
  const refresh = () => refreshers.forEach((hurry) => hurry());
  followChanges(signal, refresh);
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    pause.classList.toggle("primary", paused);
    refresh();
  });

  return (/** @type {string} */ path) => {
    input.value = path === "/" ? "" : path;
    tree.select(path);
    panel.show(path);
  };
}
