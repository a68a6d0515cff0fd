// The view of the ensemble's sessions, one page at a time.

import { get } from "./api.js";
import { closest, html } from "./dom.js";
import { expireButton, handleExpiry } from "./expire.js";
import { age, count, counted, duration } from "./format.js";
import { card, client, code, frame, keepShowing, table, unanswered } from "./widgets.js";

const PAGE = 100;

/** @param {HTMLElement} root @param {AbortSignal} signal */
export function showSessions(root, signal) {
  const body = frame(root, "Sessions", "One that is not connected lives until its timeout has passed.");
  /** @type {(string | undefined)[]} For each page up to the current one, the id after which that page starts. */
  let starts = [undefined];
  let wanted = "";

  const refresh = keepShowing(body, signal, async () => {
    const { sessions, more, total, silent } = await get("sessions", "", { after: starts.at(-1), limit: PAGE }, signal);
    const isGone = wanted && !sessions.some(({ id }) => id === wanted);
    return [
      unanswered(silent),
      isGone && html("p", { class: "warning" }, `There is no session ${wanted}.`),
      card(
        "All members",
        counted(total, "session"),
        sessions.length > 0 &&
          table(sessions, ({ id }) => id, [
            ["Session", ({ id }) => (id === wanted ? html("mark", {}, code(id)) : code(id))],
            ["Client", ({ connection }) => client(connection)],
            ["Logins", ({ identities }) => identities.map(({ scheme, id }) => `${scheme}:${id}`).join(", "), "long"],
            ["Connected", ({ connected_at }) => connected_at !== null && age(connected_at), "number"],
            ["Timeout", ({ timeout_ms }) => duration(timeout_ms / 1000), "number"],
            ["Ephemerals", ({ ephemerals }) => count(ephemerals), "number"],
            ["Watches", ({ connection, watches }) => connection && count(watches), "number"],
            ["Streams", ({ connection, streams }) => connection && count(streams), "number"],
            ["", ({ id }) => expireButton(id), "number"],
          ]),
      ),
      (more || starts.length > 1) &&
        html(
          "div",
          { class: "buttons", "data-key": "pages" },
          html(
            "button",
            { "data-back": true, "aria-disabled": starts.length === 1 },
            starts.length > 2 ? "Previous page" : "First page",
          ),
          html("button", { "data-after": sessions.at(-1)?.id, "aria-disabled": !more }, "Next page"),
        ),
    ];
  });
  handleExpiry(body, signal, refresh);

  body.addEventListener("click", (event) => {
    const button = closest(event, ".buttons [aria-disabled=false]");
    if (!button || (button.dataset.after && button.dataset.after === starts.at(-1))) return;
    starts = button.dataset.back ? starts.slice(0, -1) : [...starts, button.dataset.after];
    wanted = "";
    refresh();
  });

  // #sessions/ID starts the list at that session.
  return (/** @type {string} */ path) => {
    wanted = /^\/0x[0-9a-f]{1,16}$/.test(path) && BigInt(path.slice(1)) > 0 ? path.slice(1) : "";
    starts = wanted ? [undefined, `0x${(BigInt(wanted) - 1n).toString(16)}`] : [undefined];
    refresh();
  };
}
