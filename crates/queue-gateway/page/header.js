// The connection, the totals and the lanes.

/** @import {App} from "./app.js" */
/** @import {Lane} from "./libraries.js" */
import { html, nothing } from "./libraries.js";
import { switchTheme } from "./theme.js";
import { button, count, name } from "./ui.js";

const MAX_SLOTS = 12;
const MAX_LANES = 4;

/** @param {Lane} lane */
export function slots({ cap, inUse }) {
  const boxes = Math.min(cap, MAX_SLOTS);
  const box = (/** @type {number} */ index) => html`<i class=${index < (inUse * boxes) / cap ? "used" : ""}></i>`;
  return html`<span class="slots">${Array.from({ length: boxes }, (_, index) => box(index))}</span> ${inUse} of ${cap}`;
}

/** @param {App} app */
function connection(app) {
  const trouble = app.trouble();
  if (trouble) return ["bad", app.me ? `${trouble}: what you see may be out of date` : trouble];
  if (app.me?.draining) return ["warn", "draining: it takes no new messages"];
  return app.status?.storeError ? ["bad", "the store cannot write"] : ["good", "live"];
}

/**
 * @param {App} app
 * @param {() => void} signOut
 */
export function header(app, signOut) {
  const { me, status } = app;
  const [tone, state] = connection(app);
  const totals = status && [
    count(status.sessions, "busy session"),
    count(status.active, "run"),
    count(status.waiting, "waiting", "waiting"),
  ];
  return html`
    <header>
      <h1>Agent queue</h1>
      <p id="connection" role="status" class=${tone}>${state}</p>
      ${me?.leader ? html`<p id="leader" class="faint line">led by ${name(me.leader)}</p>` : nothing}
      <p id="totals" class="faint">${totals?.join(" · ")}</p>
      <ul id="lanes" aria-label="Lanes">
        ${status?.lanes.slice(0, MAX_LANES).map((lane) => html`<li class="line"><b>${name(lane.name)}</b>${slots(lane)}</li>`)}
      </ul>
      <div id="account" class="line">
        ${me ? html`<span class="faint">as</span> ${name(me.owner)}` : nothing}
        <button type="button" @click=${switchTheme}>Light / dark</button>
        ${button("Sign out", signOut)}
      </div>
    </header>
  `;
}
