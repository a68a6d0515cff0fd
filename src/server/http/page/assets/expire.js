// The button that expires a session, and its confirmation dialog.

import { Failure, outcome, send } from "./api.js";
import { byId, closest, html, render } from "./dom.js";

const dialog = byId("confirm", HTMLDialogElement);

/** @param {string} session */
export function expireButton(session) {
  return html("button", { "data-expire": session, "aria-label": `Expire session ${session}` }, "Expire…");
}

/**
 * Handles clicks on the expire buttons inside `parent`, and calls `done` after each attempt.
 * @param {HTMLElement} parent @param {AbortSignal} signal @param {() => void} done
 */
export function handleExpiry(parent, signal, done) {
  const report = html("p", { role: "status", tabindex: -1, class: "report" });
  parent.before(report);
  parent.addEventListener("click", async (event) => {
    const session = closest(event, "[data-expire]")?.dataset.expire;
    if (!session) return;
    await confirmation(session);
    const failure = await outcome(send(`v1/sessions/${session}`, signal, { method: "DELETE" }));
    report.classList.toggle("failure", failure instanceof Failure);
    render(
      report,
      failure instanceof Failure
        ? `Expiring ${session} has failed: ${failure.message}.`
        : `Session ${session} has expired.`,
    );
    report.focus(); // Move the focus, because the button is about to be removed.
    done();
  });
}

/**
 * Resolves if the user confirms, and never resolves otherwise. The dialog's "close" event is not used because it fires
 * late, possibly when the dialog is already asking about another session.
 * @param {string} session
 */
function confirmation(session) {
  render(byId("confirm-session", HTMLElement), session);
  dialog.showModal();
  return new Promise((resolve) => (byId("confirm-yes", HTMLButtonElement).onclick = resolve));
}
