// Paths of nodes.

/**
 * Without "." and "..", which no node is called, and which would lead a URL elsewhere.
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
 * A listing starts after a name. This is the one to give for it to start at `name`.
 * @param {string} name
 */
export function justBefore(name) {
  const points = [...name].map((character) => character.codePointAt(0) ?? 0);
  const last = points.pop();
  return last ? String.fromCodePoint(...points, last - 1, 0x10ffff) : "";
}
