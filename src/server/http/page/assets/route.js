// The page's address: #VIEW, and then a node's path for the views that take one, as in #tree/app/config.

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
    return text; // Typed with a bare percent sign.
  }
}

/** @param {string} view @param {string} path */
export function address(view, path = "/") {
  return `#${view}${path === "/" ? "" : encodePath(path)}`;
}
