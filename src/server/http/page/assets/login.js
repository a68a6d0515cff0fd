// The login dialog, and the button in the header.

import { currentLogin, Failure, get, keepLogin, outcome } from "./api.js";
import { byId, closest, render } from "./dom.js";

const dialog = byId("login", HTMLDialogElement);
const form = byId("login-form", HTMLFormElement);
const complaint = byId("login-failure", HTMLElement);
const account = byId("account", HTMLButtonElement);

/** @returns {import("./api.js").Login | string} The login that has been typed, or what is wrong with it. */
function typedLogin() {
  const [token, user, password] = ["token", "user", "password"].map(
    (name) => byId(`login-${name}`, HTMLInputElement).value,
  );
  if (token.trim()) {
    if (!/^[!-~]+$/.test(token.trim())) return "That is not this member’s token.";
    return { name: "admin", authorization: `Bearer ${token.trim()}` };
  }
  if (!user) return "Give the token, or a user and password.";
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  return { name: user, authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
}

function clear() {
  form.reset();
  render(complaint);
}

function ask() {
  clear();
  dialog.showModal();
}

/** @param {() => void} changed Called after the user logs in or out. */
export function startLogin(changed) {
  const showAccount = () => {
    const login = currentLogin();
    render(account, login ? `Log out ${login.name}` : "Log in");
  };
  /** @param {import("./api.js").Login | null} login */
  const become = (login) => {
    keepLogin(login);
    showAccount();
    changed();
  };
  showAccount();

  account.addEventListener("click", () => (currentLogin() ? become(null) : ask()));
  document.addEventListener("click", (event) => closest(event, "[data-login]") && ask());
  byId("login-cancel", HTMLButtonElement).addEventListener("click", () => dialog.close());
  // The "close" event fires late, so the dialog may have been opened again.
  dialog.addEventListener("close", () => dialog.open || clear());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const login = typedLogin();
    if (typeof login === "string") return render(complaint, login);
    const answer = await outcome(get("whoami", "", {}, new AbortController().signal, login));
    if (answer instanceof Failure) {
      const wrongToken = answer.code === "AuthFailed" && login.authorization.startsWith("Bearer");
      return render(
        complaint,
        wrongToken ? "That is not this member’s token." : `The login failed: ${answer.message}.`,
      );
    }
    if (!dialog.open) return;
    dialog.close();
    become(login);
  });
}
