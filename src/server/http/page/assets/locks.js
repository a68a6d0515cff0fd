// The view that shows who holds a lock and who waits for it.

import { Failure, get, outcome } from "./api.js";
import { html } from "./dom.js";
import { expireButton, handleExpiry } from "./expire.js";
import { age, count, counted } from "./format.js";
import { childOf } from "./path.js";
import { address } from "./route.js";
import {
  badge,
  card,
  client,
  code,
  frame,
  keepShowing,
  nodeLink,
  notice,
  pathField,
  sessionLink,
  table,
  unanswered,
} from "./widgets.js";

const SHOWN = 200;

/** @param {HTMLElement} root @param {AbortSignal} signal */
export function showLocks(root, signal) {
  const { form, input } = pathField("locks", "The lock’s path");
  form.append(html("button", {}, "Show"));
  const body = frame(
    root,
    "Locks",
    "The queue of a lock, semaphore or election, from Rookery’s recipes, Curator or kazoo.",
    form,
  );
  let lock = "/";

  const refresh = keepShowing(body, signal, async () => {
    const path = lock;
    const queue = await outcome(get("locks", path, { limit: SHOWN }, signal));
    if (!(queue instanceof Failure)) {
      return [unanswered(queue.silent), queue.total > 0 ? queueCard(queue) : await possibleLocks(path, signal)];
    }
    if (queue.code !== "NoNode") throw queue;
    return [notice("There is no such node", ["A lock’s directory may be removed while nobody holds it."])];
  });
  handleExpiry(body, signal, refresh);

  return (/** @type {string} */ path) => {
    lock = path;
    input.value = path === "/" ? "" : path;
    refresh();
  };
}

/** @param {Answers["locks"]} queue */
function queueCard({ contenders, total }) {
  const hint = [total > contenders.length && `The first ${contenders.length} of `, counted(total, "contender")];
  return card(
    "Queue",
    hint,
    table(contenders, ({ path }) => path, [
      ["State", ({ holds }) => (holds ? badge("holds", "good") : badge("waits"))],
      ["Mode", ({ mode }) => mode],
      ["Node", ({ path }) => nodeLink(path, path.replace(/^.*\//, "").replace(/^.+(.{18})$/u, "…$1"))],
      ["Session", ({ session }) => (session ? sessionLink(session) : badge("not ephemeral", "bad"))],
      ["Client", ({ session, connection }) => (session ? client(connection) : "It blocks until it is deleted")],
      ["Age", ({ ctime }) => age(ctime), "number"],
      ["Token", ({ czxid }) => czxid, "number"],
      ["Data", ({ data }) => html("code", { title: data }, data), "excerpt"],
      ["", ({ session }) => session && expireButton(session), "number"],
    ]),
  );
}

/**
 * For a path that is not a lock, lists the children that have children of their own, because those may be locks or lead
 * to locks.
 * @param {string} path @param {AbortSignal} signal
 */
async function possibleLocks(path, signal) {
  const { children, more } = await get("children", path, { limit: SHOWN, stat: true }, signal);
  const parents = children.filter(({ stat }) => stat?.num_children);
  if (!parents.length) return notice("Nobody holds this lock", ["No child of ", code(path), " is a contender."]);
  return card(
    "No queue here. Look further down",
    more && `Among the first ${SHOWN} children`,
    table(parents, ({ name }) => name, [
      [
        "Path",
        ({ name }) => html("a", { href: address("locks", childOf(path, name)) }, code(childOf(path, name))),
        "long",
      ],
      ["Children", ({ stat }) => count(stat?.num_children ?? 0), "number"],
    ]),
  );
}
