// The URL's fragment is #VIEW, followed by a node's path for the views that take one, as in #tree/app/config.

import { encodePath, namesOf } from "./path.js";

/** @typedef {{view: string, path: string}} Route */

/** @returns {Route} */
export function currentRoute() {
  const [view, ...names] = location.hash.slice(1).split("/");
  return { view, path: `/${namesOf(decode(names.join("/"))).join("/")}` };
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // The user typed a percent sign that is not an escape.
  }
}

/** @param {string} view @param {string} path */
export function address(view, path = "/") {
  return `#${view}${path === "/" ? "" : encodePath(path)}`;
}
