// The view of the ensemble's members, as seen by the member that serves the page.

import { get } from "./api.js";
import { count } from "./format.js";
import { badge, card, code, frame, keepShowing, muted, table } from "./widgets.js";

const TONES = /** @type {const} */ ({ healthy: "good", degraded: "warn", leaderless: "bad" });

/** @param {HTMLElement} root @param {AbortSignal} signal */
export function showMembers(root, signal) {
  const body = frame(root, "Members", "As this member sees them. Lag is in transactions behind the foremost.");
  keepShowing(body, signal, async () => {
    const { health, self, members } = await get("status", "", {}, signal);
    return [
      card(
        "The ensemble",
        badge(health, TONES[health]),
        table(members, ({ id }) => String(id), [
          ["Id", ({ id }) => [String(id), id === self && muted(" (this one)")]],
          ["Role", ({ role, trouble }) => [
            badge(role, role === "leader" ? "accent" : ""),
            trouble !== null && badge(trouble, "warn"),
          ]],
          ["Reachable", ({ reachable }) => (reachable ? "yes" : badge("no", "bad"))],
          ["Votes", ({ votes }) => (votes ? "yes" : "no")],
          ["Zxid", ({ zxid, lag }) => (lag === null ? "–" : zxid), "number"],
          ["Lag", ({ lag }) => count(lag ?? NaN), "number"],
          ["Bounds reached", ({ bounds }) => bounds.map((one) => badge(one.name, one.degrades ? "bad" : "warn"))],
          ["Server line", ({ line }) => code(line), "long"],
        ]),
      ),
    ];
  });
}
