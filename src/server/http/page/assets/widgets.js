// The elements that the views share.

import { currentLogin, Failure, outcome } from "./api.js";
import { html, render } from "./dom.js";
import { repeat } from "./pace.js";
import { namesOf } from "./path.js";
import { address } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {string} text @param {"good" | "warn" | "bad" | "accent" | ""} tone */
export function badge(text, tone = "") {
  return html("span", { class: `badge ${tone}` }, text);
}

/** @param {string} text */
export function code(text) {
  return html("code", {}, text);
}

/** @param {...Child} text */
export function muted(...text) {
  return html("span", { class: "muted" }, ...text);
}

/** @param {string} title @param {Child | Child[]} hint @param {...(Child | Child[])} body */
export function card(title, hint, ...body) {
  return html(
    "section",
    { class: "card", "data-key": title },
    html("h2", {}, title, html("span", { class: "hint" }, hint)),
    ...body,
  );
}

/** @param {string} title @param {Child[]} text @param {...Child} more */
export function notice(title, text, ...more) {
  return html("section", { class: "notice" }, html("h2", {}, title), html("p", {}, text), ...more);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row, place: number) => string} key
 * @param {[title: string, cell: (row: Row) => Child | Child[], style?: string][]} columns
 */
export function table(rows, key, columns) {
  return html(
    "table",
    {},
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        columns.map(([title, , style]) => html("th", { class: style }, title)),
      ),
    ),
    html(
      "tbody",
      {},
      rows.map((row, place) =>
        html(
          "tr",
          { "data-key": key(row, place) },
          columns.map(([, cell, style]) => html("td", { class: style }, cell(row))),
        ),
      ),
    ),
  );
}

/** @param {string} path @param {string} text */
export function nodeLink(path, text = path) {
  return html("a", { href: address("tree", path) }, code(text));
}

/** @param {string} id */
export function sessionLink(id) {
  return html("a", { href: address("sessions", `/${id}`) }, code(id));
}

/** @param {Attachment | null} connection */
export function client(connection) {
  if (!connection) return badge("not connected", "warn");
  const host = connection.address.includes(":") ? `[${connection.address}]` : connection.address;
  return [code(`${host}:${connection.port}`), muted(` on member ${connection.member}`)];
}

/**
 * Makes a warning about the members that did not answer, if there are any.
 * @param {number[]} silent
 */
export function unanswered(silent) {
  return (
    silent.length > 0 &&
    html(
      "p",
      { class: "warning" },
      `No answer from member ${silent.join(", ")}: its clients’ addresses, watches and notifications are missing.`,
    )
  );
}

/**
 * Makes an input field that navigates to the typed path in `view`.
 * @param {string} view @param {string} label
 */
export function pathField(view, label) {
  const input = html("input", { "aria-label": label, placeholder: label, spellcheck: "false", autocapitalize: "off" });
  const form = html("form", { class: "bar", role: "search" }, input);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = address(view, `/${namesOf(input.value.trim()).join("/")}`);
  });
  return { form, input };
}

/**
 * Makes a notice that explains a failed request and suggests what to do.
 * @param {Failure} failure
 * @param {string} need The sentence that says which permission is missing.
 */
export function explain(failure, need = "This view needs the super user.") {
  if (!failure.denied) return notice(failure.code, [`${failure.message[0].toUpperCase()}${failure.message.slice(1)}.`]);
  const name = currentLogin()?.name;
  let title = name ? `Not open to ${name}` : "Log in to see this";
  if (failure.code === "AuthFailed") title = "Your login is no longer good";
  const isRemote = failure.code === "RemoteAccessDenied";
  return notice(
    title,
    [
      failure.code === "NoAuth" && `${need} `,
      isRemote && "From another machine or through a proxy, only the super user sees nodes, unless the server has ",
      isRemote && code("admin.allowRemoteNodeAccess=true"),
      isRemote && ". ",
      "Log in with the token in ",
      code("admin.token"),
      ", a file in this member’s ",
      code("dataDir"),
      isRemote ? ", or with the super user’s password." : ", or with a user and password.",
    ],
    html("button", { class: "primary", "data-login": true }, "Log in"),
  );
}

/**
 * Calls `load` every two seconds, and shows its result in `parent`.
 * @param {Element} parent @param {AbortSignal} signal @param {() => Promise<Child[]>} load
 * @returns {() => void} Loads again at once.
 */
export function keepShowing(parent, signal, load) {
  let denied = false; // After a denial, polling stops. Logging in again rebuilds the view.
  return repeat(2000, signal, async () => {
    if (denied) return;
    const content = await outcome(load());
    if (!(content instanceof Failure)) return render(parent, content);
    denied = content.denied;
    if (!content.temporary || !parent.hasChildNodes()) render(parent, explain(content));
  });
}

/**
 * Fills `root` with a heading, a line that describes the view, and an element for the content. Returns that element.
 * @param {HTMLElement} root @param {string} title @param {string} about @param {...Child} controls
 */
export function frame(root, title, about, ...controls) {
  const body = html("div", { class: "stack" });
  root.append(
    html(
      "div",
      { class: "page" },
      html("div", {}, html("h1", {}, title), html("p", { class: "muted" }, about)),
      ...controls,
      body,
    ),
  );
  return body;
}
