// Making and revoking tokens.

/** @import {App} from "./app.js" */
/** @import * as api from "./libraries.js" */
import { html, live, nothing } from "./libraries.js";
import { Listing } from "./listing.js";
import { button, Confirmation, duration, name, row, SteadyList } from "./ui.js";

const DAY = 86400000;
const BLANK = { owner: "", role: "user", prefix: "", agents: "", days: "" };

export class Tokens {
  #app;
  #form = { ...BLANK };
  #isMaking = false;
  /** @type {api.CreatedToken | undefined} */
  #made;
  #loadedAt = -Infinity;
  #confirmation;
  /** @type {Listing<api.Grant, string>} */
  #listing = new Listing(async (page) => {
    const { tokens, nextCursor } = await this.#app.call("tokens.list", page);
    return [tokens, nextCursor];
  });
  /** @type {SteadyList<api.Grant>} */
  #list = new SteadyList(({ id }) => id);

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#confirmation = new Confirmation(() => app.update());
  }

  /** @param {string} agent */
  offerForWorker(agent) {
    this.#form = { ...BLANK, owner: `${agent}-worker`, role: "worker", agents: agent };
    this.#app.showTab("Tokens");
  }

  view() {
    if (performance.now() - this.#loadedAt > 3000) void this.#load();
    const { role, owner } = this.#form;
    return html`
      <div class="pane">
        <form id="new-token" @submit=${(/** @type {SubmitEvent} */ event) => this.#make(event)}>
          <label>Owner <input required .value=${live(owner)} @input=${this.#edit("owner")} /></label>
          <label>
            Role
            <select @input=${this.#edit("role")}>
              ${["user", "bridge", "worker"].map((choice) => html`<option .selected=${live(choice === role)}>${choice}</option>`)}
            </select>
          </label>
          ${
            role === "worker"
              ? html`<label
                  >Agents <input placeholder="default" .value=${live(this.#form.agents)} @input=${this.#edit("agents")}
                /></label>`
              : html`<label
                  >Session prefix
                  <input
                    placeholder=${role === "user" ? `${owner || "owner"}:` : "any session"}
                    .value=${live(this.#form.prefix)}
                    @input=${this.#edit("prefix")}
                /></label>`
          }
          <label
            >Days
            <input
              type="number"
              min="1"
              placeholder="no end"
              .value=${live(this.#form.days)}
              @input=${this.#edit("days")}
          /></label>
          <button class="primary">Make token</button>
        </form>
        ${this.#made ? this.#secret(this.#made) : nothing}
        ${this.#list.set(this.#listing.items).view("Tokens", (grant) => this.#grant(grant))}
        <div class="actions">${this.#listing.moreButton(() => this.#load())}</div>
      </div>
    `;
  }

  async #load() {
    this.#loadedAt = performance.now();
    // The header shows a lost connection, and the next look asks again.
    await this.#listing.load().catch(() => {});
    this.#app.update();
  }

  /** @param {keyof typeof BLANK} field */
  #edit(field) {
    return (/** @type {Event} */ { target }) => {
      this.#form[field] = /** @type {HTMLInputElement} */ (target).value;
      this.#app.update();
    };
  }

  /** @param {SubmitEvent} event */
  async #make(event) {
    event.preventDefault();
    if (this.#isMaking || !this.#form.owner) return;
    const { owner, role, prefix, agents, days } = this.#form;
    const names = agents
      .split(",")
      .map((agent) => agent.trim())
      .filter(Boolean);
    const reach = role === "worker" ? { agents: names.length ? names : null } : { sessionPrefix: prefix || null };
    const expiresInMs = days ? Number(days) * DAY : null;
    this.#isMaking = true;
    const made = await this.#app.act("tokens.create", {
      owner: owner.trim(),
      role: /** @type {api.Role} */ (role),
      expiresInMs,
      ...reach,
    });
    this.#isMaking = false;
    if (!made) return;
    this.#made = made;
    this.#form = { ...BLANK, role };
    await this.#load();
  }

  /** @param {api.CreatedToken} made */
  #secret({ owner, token }) {
    const hide = () => {
      this.#made = undefined;
      this.#app.update();
    };
    return html`
      <div id="made" class="bubble">
        <p class="line">The token of ${name(owner)} is shown only this once.</p>
        <div class="line">
          <input
            readonly
            aria-label="The new token"
            .value=${token}
            @focus=${(/** @type {FocusEvent} */ { target }) => /** @type {HTMLInputElement} */ (target).select()}
          />
          ${button("Hide", hide)}
        </div>
      </div>
    `;
  }

  /** @param {api.Grant} grant */
  #grant({ id, owner, role, agents, sessionPrefix, expiresAt }) {
    const reach =
      role === "worker"
        ? `for ${agents?.join(", ") ?? "every agent"}`
        : sessionPrefix
          ? `in sessions that begin with ${sessionPrefix}`
          : "in any session";
    const end = expiresAt === null ? "" : `, ends in ${duration(expiresAt - this.#app.history.now())}`;
    const revoke = async () => {
      await this.#app.act("tokens.revoke", { id });
      if (this.#made?.id === id) this.#made = undefined;
      await this.#load();
    };
    const actions = this.#confirmation.button("Revoke", `token ${id.slice(0, 8)} of ${owner}`, revoke);
    return row(
      html`<b>${name(owner)}</b><code class="faint">${id.slice(0, 8)}</code>`,
      `${role} ${reach}${end}`,
      actions,
    );
  }
}
