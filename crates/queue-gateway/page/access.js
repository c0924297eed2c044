// Signing in and out. Each change of token loads the page anew, so nothing of one person's stays for the next.

import { html, nothing } from "./libraries.js";

const NOT_VALID = "That token is not valid.";

/** This tab's token. One in a link takes its place, and is taken out of the address bar. */
export function takeToken() {
  addEventListener("hashchange", () => takeLinkedToken() && location.reload());
  takeLinkedToken();
  return sessionStorage.getItem("token");
}

function takeLinkedToken() {
  const linked = /^#token=(.*)/.exec(location.hash)?.[1];
  if (linked === undefined) return false;
  history.replaceState(null, "", location.pathname);
  // Not as a query is read, which would turn a plus sign into a space.
  keep(new URLSearchParams(`token=${linked.replaceAll("+", "%2B")}`).get("token") ?? "");
  return true;
}

/** @param {string} token */
function keep(token) {
  if (token === sessionStorage.getItem("token")) return;
  sessionStorage.clear();
  if (/^[!-~]+$/.test(token)) sessionStorage.setItem("token", token);
  else sessionStorage.setItem("farewell", NOT_VALID);
}

/** @param {string} cause to show with the form */
export function signOut(cause) {
  sessionStorage.clear();
  sessionStorage.setItem("farewell", cause);
  location.reload();
}

export function signInForm() {
  const farewell = sessionStorage.getItem("farewell");
  sessionStorage.removeItem("farewell");
  const signIn = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    keep(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")).trim());
    location.reload();
  };
  return html`
    <form id="login" class="card" @submit=${signIn}>
      <h1>Agent queue</h1>
      <p class="faint">
        The admin's token is in <code>admin-token</code> in the gateway's state folder, or in <code>QUEUE_TOKEN</code>.
      </p>
      ${farewell ? html`<p class="error" role="alert">${farewell}</p>` : nothing}
      <label>Token <input name="token" type="password" autocomplete="off" required autofocus /></label>
      <button class="primary">Sign in</button>
    </form>
  `;
}

/** @param {boolean} wasLetIn */
export function signOutAsRefused(wasLetIn) {
  signOut(wasLetIn ? "That token has been revoked, or has expired." : NOT_VALID);
}
