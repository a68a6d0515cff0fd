// The page's entry point. It shows the view that the URL's fragment names.

import { showBrowser } from "./browser.js";
import { showCharts } from "./charts.js";
import { byId, html, render } from "./dom.js";
import { showHotPaths } from "./hot_paths.js";
import { showLocks } from "./locks.js";
import { startLogin } from "./login.js";
import { showMembers } from "./members.js";
import { startMonitor } from "./monitor.js";
import { address, currentRoute } from "./route.js";
import { showSessions } from "./sessions.js";

/**
 * A view fills `root` and keeps it updated until `signal` aborts. A view that takes a path returns a function that
 * navigates to a path.
 * @typedef {(root: HTMLElement, signal: AbortSignal) => ((path: string) => void) | void} Show
 * @type {{name: string, title: string, show: Show}[]}
 */
const VIEWS = [
  { name: "tree", title: "Tree", show: showBrowser },
  { name: "sessions", title: "Sessions", show: showSessions },
  { name: "locks", title: "Locks", show: showLocks },
  { name: "members", title: "Members", show: showMembers },
  { name: "hot", title: "Hot paths", show: showHotPaths },
  { name: "charts", title: "Charts", show: showCharts },
];

const root = byId("view", HTMLElement);

/** @type {{view: typeof VIEWS[0], life: AbortController, go: ReturnType<Show>} | undefined} */
let shown;

/** @param {boolean} anew Whether to rebuild the view even if it is already shown. */
function route(anew) {
  const { view: name, path } = currentRoute();
  const view = VIEWS.find((one) => one.name === name) ?? VIEWS[0];
  if (anew || shown?.view !== view) {
    const hadFocus = root.contains(document.activeElement);
    shown?.life.abort();
    root.replaceChildren();
    const life = new AbortController();
    shown = { view, life, go: view.show(root, life.signal) };
    if (hadFocus) root.focus();
  }
  if (shown.go) shown.go(path);
  document.title = `${path === "/" ? view.title : path} · Rookery`;
  render(
    byId("views", HTMLElement),
    VIEWS.map((one) =>
      html("a", { href: address(one.name), "aria-current": one === view ? "page" : undefined }, one.title),
    ),
  );
}

addEventListener("hashchange", () => route(false));
document.addEventListener("keydown", (event) => {
  const field = root.querySelector("input");
  if (event.key !== "/" || !field || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  field.focus();
  field.select();
});
startLogin(() => route(true));
startMonitor();
route(true);
