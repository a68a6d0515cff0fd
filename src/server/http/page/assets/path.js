// Helpers for the paths of nodes.

/**
 * Splits a path into names. "." and ".." are dropped, because no node has those names and they would change the meaning
 * of a URL.
 * @param {string} path
 */
export function namesOf(path) {
  return path.split("/").filter((name) => !["", ".", ".."].includes(name));
}

/** @param {string} parent @param {string} name */
export function childOf(parent, name) {
  return parent === "/" ? `/${name}` : `${parent}/${name}`;
}

/** @param {string} path */
export function parentOf(path) {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

/** @param {string} path */
export function encodePath(path) {
  return path.split("/").map(encodeURIComponent).join("/");
}

/**
 * Returns a name that sorts just before `name`. A listing starts after a given name, so passing this one makes it start
 * at `name`.
 * @param {string} name
 */
export function justBefore(name) {
  const points = [...name].map((character) => character.codePointAt(0) ?? 0);
  const last = points.pop();
  return last ? String.fromCodePoint(...points, last - 1, 0x10ffff) : "";
}
