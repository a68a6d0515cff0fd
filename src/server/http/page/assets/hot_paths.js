// The view of the paths that cause the most watch notifications.

import { get } from "./api.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { badge, card, frame, keepShowing, nodeLink, notice, table, unanswered } from "./widgets.js";

const SHOWN = 50;

/** @param {HotPath["flags"][0]} flag */
function flagBadge({ name }) {
  return badge(name.replace("_", " "), "warn");
}

/** @param {HTMLElement} root @param {AbortSignal} signal */
export function showHotPaths(root, signal) {
  const body = frame(root, "Hot paths", "Watched paths by their notifications, which are changes times watchers.");
  keepShowing(body, signal, async () => {
    const { paths, silent } = await get("top", "", { limit: SHOWN }, signal);
    if (!paths.length) return [unanswered(silent), notice("All is quiet", ["No watch has fired in the last minute."])];
    const flags = new Map(paths.flatMap((path) => path.flags).map((flag) => [flag.name, flag]));
    const most = Math.max(1, ...paths.map(({ notifications }) => notifications));
    return [
      unanswered(silent),
      card(
        "The last minute",
        "",
        table(paths, ({ path }) => path, [
          ["Path", ({ path }) => nodeLink(path), "long"],
          [
            "Notifications",
            ({ notifications }) => [
              count(notifications),
              html("progress", { value: notifications, max: most, "aria-hidden": true }),
            ],
            "number",
          ],
          ["Changes", ({ changes }) => count(changes), "number"],
          ["Watchers", ({ watchers }) => count(watchers), "number"],
          ["Children", ({ children }) => count(children), "number"],
          ["Flags", (path) => path.flags.map(flagBadge)],
        ]),
      ),
      flags.size > 0 &&
        card(
          "What usually helps",
          "",
          html(
            "dl",
            { class: "facts" },
            [...flags.values()].flatMap((flag) => [html("dt", {}, flagBadge(flag)), html("dd", {}, flag.remedy)]),
          ),
        ),
    ];
  });
}
