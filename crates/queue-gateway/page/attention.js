// What needs the operator now: each kind with its count, its cause and the action that mends it.

/** @import {App} from "./app.js" */
/** @import * as api from "./libraries.js" */
import { html, nothing, repeat } from "./libraries.js";
import { answers } from "./questions.js";
import { button, Confirmation, count, duration, name, row, SteadyList } from "./ui.js";
import { cancelRun } from "./work.js";

/**
 * @typedef {{key: unknown, view: unknown}} Row
 * @typedef {{kind: [string, string?], total?: number, hasMore?: boolean, cause: string, rows: Row[], footer?: unknown, tone?: string}} Group
 */

export class Attention {
  /** @type {Map<string, SteadyList<Row>>} */
  #lists = new Map();
  #app;
  #confirmation;
  #offerToken;

  /**
   * @param {App} app
   * @param {(agent: string) => void} offerToken
   */
  constructor(app, offerToken) {
    this.#app = app;
    this.#confirmation = new Confirmation(() => app.update());
    this.#offerToken = offerToken;
  }

  view() {
    const all = [
      this.#stalled(),
      this.#unserved(),
      this.#interrupted(),
      this.#undelivered(),
      this.#pauses(),
      this.#questions(),
    ];
    const shown = all.filter((group) => this.#listOf(group).set(group.rows).rows.length > 0);
    const storeError = this.#app.status?.storeError;
    const total = all.reduce((sum, group) => sum + (group.total ?? group.rows.length), storeError ? 1 : 0);
    document.title = `${total ? `(${total}) ` : ""}Agent queue`;
    const calm = this.#app.trouble() ? "It is unknown what needs you" : "Nothing needs you now";
    return html`
      <section id="attention" aria-label="What needs you" tabindex="-1">
        ${storeError ? html`<p class="card bad">The store cannot write, so new messages are refused: ${storeError}</p>` : nothing}
        ${shown.length || storeError ? nothing : html`<h2 class="card calm">${calm}</h2>`}
        ${repeat(
          shown,
          ({ kind }) => kind[0],
          (group) => this.#card(group),
        )}
      </section>
    `;
  }

  /** @param {Group} group */
  #listOf({ kind: [kind] }) {
    const list = this.#lists.get(kind) ?? new SteadyList((/** @type {Row} */ { key }) => key);
    this.#lists.set(kind, list);
    return list;
  }

  /** @param {Group} group */
  #card(group) {
    const { kind, rows, total, hasMore, cause, footer, tone = "bad" } = group;
    const heading = `${count(total ?? rows.length, ...kind)}${hasMore && total === undefined ? ", or more" : ""}`;
    return html`
      <div class="card ${tone}">
        <h2>${heading}</h2>
        <p class="faint">${cause}</p>
        ${this.#listOf(group).view(kind[1] ?? `${kind[0]}s`, ({ view }) => view)}
        <div class="actions">${footer}</div>
      </div>
    `;
  }

  /** @param {{sessionKey: string | null, owner: string | null}} thing */
  #where({ sessionKey, owner }) {
    const open = () => {
      this.#app.choose(sessionKey ?? "");
      document.getElementById("chat")?.scrollIntoView({ block: "nearest" });
    };
    const link = sessionKey
      ? html`<button type="button" class="link" @click=${open}>${name(sessionKey)}</button>`
      : "A task";
    return html`${link}${owner ? html`<span class="faint">of</span>${name(owner)}` : nothing}`;
  }

  /** @returns {Group} */
  #stalled() {
    const stalled = this.#app.runs.filter(({ health }) => health === "stalled");
    const describe = (/** @type {api.Run} */ run) => {
      const why = `${run.state}, and silent for ${duration(run.silentMs)}`;
      return {
        key: run.run,
        view: row(this.#where({ ...run, owner: run.items[0]?.owner }), why, cancelRun(this.#app, run)),
      };
    };
    return {
      kind: ["stalled run"],
      cause: "Each holds a session and a slot until it is aborted, by you or by the watchdog.",
      rows: stalled.map(describe),
      hasMore: stalled.length >= 100,
    };
  }

  /** @returns {Group} */
  #unserved() {
    const unserved = this.#app.status?.agents.filter(({ ready, idle, busy }) => ready > 0 && idle + busy === 0) ?? [];
    const describe = (/** @type {api.Agent} */ agent) => {
      const offer = button("Make a token", () => this.#offerToken(agent.name), { about: `for ${agent.name}` });
      return { key: agent.name, view: row(name(agent.name), count(agent.ready, "turn waits", "turns wait"), offer) };
    };
    return {
      kind: ["agent with no worker", "agents with no worker"],
      cause: "Nobody is asking for these turns. Start a worker, with a token for its agent.",
      rows: unserved.map(describe),
    };
  }

  /** @returns {Group} */
  #interrupted() {
    const app = this.#app;
    const { items, hasMore } = app.interrupted;
    const target = (/** @type {api.Interrupted} */ { sessionKey, runId }) => ({ sessionKey, runId });
    const describe = (/** @type {api.Interrupted} */ message) => {
      const about = message.text;
      const retry = button("Retry", () => app.act("interrupted.retry", target(message)), { about });
      const discard = button("Discard", () => app.act("interrupted.discard", target(message)), { about });
      return { key: message.item, view: row(this.#where(message), message.text.slice(0, 500), [retry, discard]) };
    };
    const retryAll = () => this.#doAll(app.interrupted, (message) => app.call("interrupted.retry", target(message)));
    return {
      kind: ["interrupted message"],
      total: app.status?.interrupted,
      hasMore,
      cause: "A process or a worker died during the run, which may have been partly done.",
      rows: items.map(describe),
      footer: [
        app.interrupted.moreButton(() => app.refresh()),
        items.length > 1 ? this.#confirmation.button("Retry all", "interrupted messages", retryAll) : nothing,
      ],
    };
  }

  /** @returns {Group} */
  #undelivered() {
    const app = this.#app;
    const { items } = app.undelivered;
    const describe = (/** @type {api.Reply} */ reply) => {
      const { id, text: about } = reply;
      const resend = button("Resend", () => app.act("replies.retry", { id }), { about });
      const discard = button("Discard", () => app.act("replies.discard", { id }), { about });
      const why = html`<b>${reply.cause}</b>: ${reply.text.slice(0, 500)}`;
      return { key: id, view: row(this.#where(reply), why, [resend, discard]) };
    };
    const resendAll = () => this.#doAll(app.undelivered, ({ id }) => app.call("replies.retry", { id }));
    return {
      kind: ["undelivered reply", "undelivered replies"],
      total: app.status?.undelivered,
      cause: "Their delivery was given up, so nobody has read them.",
      rows: items.map(describe),
      footer: [
        app.undelivered.moreButton(() => app.refresh()),
        items.length > 1 ? this.#confirmation.button("Resend all", "undelivered replies", resendAll) : nothing,
      ],
    };
  }

  /** @returns {Group} */
  #pauses() {
    const app = this.#app;
    const { pauses = [], lanes = [] } = app.status ?? {};
    const ofLimit = (/** @type {api.Pause} */ { scope, name: paused, forMs }) => {
      const why = `a rate limit or an outage, for ${duration(forMs)} more`;
      return { key: `${scope} ${paused}`, view: row(html`${scope} ${name(paused)}`, why, nothing) };
    };
    const ofCap = (/** @type {api.Lane} */ { name: lane, ready }) => {
      const open = button("Set its cap to 1", () => app.act("lanes.set", { lane, cap: 1 }));
      return {
        key: lane,
        view: row(html`lane ${name(lane)}`, `its cap is 0, with ${count(ready, "turn")} ready`, open),
      };
    };
    return {
      kind: ["pause"],
      tone: "warn",
      cause: "Nothing starts in these, and their messages wait.",
      rows: [...pauses.map(ofLimit), ...lanes.filter(({ cap, ready }) => cap === 0 && ready > 0).map(ofCap)],
      footer: pauses.length ? button("End the pauses now", () => app.act("lanes.unpause", {})) : nothing,
    };
  }

  /** @returns {Group} */
  #questions() {
    const app = this.#app;
    const describe = (/** @type {api.OpenQuestion} */ question) => {
      const state = `${question.delivered ? "" : "Not yet delivered. "}It lapses in ${duration(question.lapsesInMs)}.`;
      // Whole, since a yes grants all that it says.
      const why = html`<span class="text">${question.text}</span> ${state}`;
      return { key: question.id, view: row(this.#where(question), why, answers(app, question)) };
    };
    return {
      kind: ["open question"],
      tone: "warn",
      total: app.status?.questions,
      hasMore: app.questions.hasMore,
      cause: "Each run waits for a person, and holds its session.",
      rows: app.questions.items.map(describe),
      footer: app.questions.moreButton(() => app.refresh()),
    };
  }

  /**
   * @template T
   * @param {import("./listing.js").Listing<T>} listing
   * @param {(item: T) => Promise<unknown>} mend
   */
  async #doAll(listing, mend) {
    const BATCH = 100;
    try {
      const [all] = await listing.first(100 * BATCH);
      for (let start = 0; start < all.length; start += BATCH)
        await Promise.all(all.slice(start, start + BATCH).map(mend));
      this.#app.tell(`Done for ${all.length.toLocaleString("en")} of them.`);
    } catch (error) {
      this.#app.tell(`Not all were done: ${/** @type {Error} */ (error).message}`, true);
    }
    this.#app.refresh();
  }
}
