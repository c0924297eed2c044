// Starts the console, and lays its parts out.

import { signInForm, signOut, takeToken } from "./access.js";
import { App } from "./app.js";
import { Attention } from "./attention.js";
import { Chat } from "./chat.js";
import { header } from "./header.js";
import { html, nothing } from "./libraries.js";
import { Playground } from "./playground.js";
import { Sessions } from "./sessions.js";
import { restoreTheme } from "./theme.js";
import { Tokens } from "./tokens.js";
import { show } from "./ui.js";
import { workers } from "./workers.js";

const TABS = /** @type {const} */ (["Sessions", "Workers", "Tokens"]);

/** @param {string} token */
function start(token) {
  const app = new App(token, () => show(page()));
  const tokens = new Tokens(app);
  const attention = new Attention(app, (agent) => tokens.offerForWorker(agent));
  const sessions = new Sessions(app);
  const playground = new Playground(app);
  const chat = new Chat(app);

  const tab = (/** @type {(typeof TABS)[number]} */ name) =>
    html`<button type="button" aria-pressed=${app.tab === name} @click=${() => app.showTab(name)}>${name}</button>`;
  const tabs = () => html`<nav aria-label="Views">${app.isAdmin ? TABS.map(tab) : html`<h2>Sessions</h2>`}</nav>`;
  const panels = { Sessions: () => sessions.view(), Workers: () => workers(app), Tokens: () => tokens.view() };
  const parts = () => html`
    <main class=${app.trouble() ? "stale" : ""}>
      <div id="overview">
        ${attention.view()}
        <section id="panel" class="card" tabindex="-1">${tabs()}${panels[app.tab]()}</section>
        <div id="below">${playground.view()}${app.readout.view()}</div>
      </div>
      ${chat.view()}
    </main>
  `;
  const page = () => html`
    ${header(app, () => signOut(""))} ${app.me ? parts() : nothing}
    <p id="notice" role="status" class=${app.notice.isError ? "error" : ""}>${app.notice.text}</p>
  `;
  app.update();
}

restoreTheme();
const token = takeToken();
if (token) start(token);
else show(signInForm());
