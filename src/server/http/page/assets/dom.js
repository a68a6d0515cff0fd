// Builds and updates elements. Strings only ever become text nodes and attribute values, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** @param {(Child | Child[])[]} children */
function present(children) {
  return /** @type {(Node | string)[]} */ (children.flat().filter(Boolean));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // A false ARIA attribute is written as "false", but a false HTML attribute must be left out.
    if (value === undefined || (value === false && !name.startsWith("aria-"))) continue;
    element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Returns the element of index.html with this id, and checks its type.
 * @template {HTMLElement} E
 * @param {string} id
 * @param {new () => E} kind
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new TypeError(`#${id} is no ${kind.name}`);
  return element;
}

/**
 * Returns the event's target or its nearest ancestor that matches `selector`.
 * @param {Event} event
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export function closest(event, selector) {
  return event.target instanceof Element ? event.target.closest(selector) : null;
}

/**
 * Updates `parent` to have these children. Existing elements are reused where possible, so that focus, selected text
 * and scrolling survive a live update. Elements are matched by `data-key`, or else by position. Attach event listeners
 * to `parent`, because a new child may be dropped in favour of an existing one.
 * @param {Element} parent
 * @param {...(Child | Child[])} children
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  reconcile(parent, html("div", {}, ...children));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Element} parent */
function keyedChildren(parent) {
  return new Map(
    [...parent.childNodes].map((node, place) => {
      const key = node instanceof Element ? node.getAttribute("data-key") : null;
      return [key === null ? `${node.nodeName}#${place}` : `${node.nodeName}=${key}`, node];
    }),
  );
}

/** @param {Element} parent @param {Element} model */
function reconcile(parent, model) {
  const [had, wanted] = [keyedChildren(parent), keyedChildren(model)];
  for (const [key, node] of had) if (!wanted.has(key)) node.remove();
  let next = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const kept = had.get(key);
    if (kept) update(kept, fresh);
    if (kept === next) next = kept.nextSibling;
    else parent.insertBefore(kept ?? fresh, next);
  }
}

/** @param {Node} node @param {Node} model */
function update(node, model) {
  if (node.isEqualNode(model)) return;
  if (!(node instanceof Element && model instanceof Element)) {
    node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  reconcile(node, model);
}
