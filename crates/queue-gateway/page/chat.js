// The side panel: one session's settings, work and conversation.

/** @import {App} from "./app.js" */
/** @import {Heard, Sent} from "./conversations.js" */
/** @import {Settings, Source} from "./libraries.js" */
import { html, live, nothing, repeat } from "./libraries.js";
import { answers } from "./questions.js";
import { button, name } from "./ui.js";
import { Work } from "./work.js";

const PAGE = 100;

/** @type {Record<Source, string>} */
export const SOURCES = {
  message: "the message's own",
  owner: "your override",
  session: "the session's override",
  channel: "the channel's",
  plugin: "the channel's",
  config: "configured",
  default: "the default",
};

/** @param {Settings} settings */
function describe({ mode, debounceMs, cap, drop, sources }) {
  return html`Mode <b>${mode}</b> (${SOURCES[sources.mode]}), window ${debounceMs} ms, cap ${cap}, drop ${drop}`;
}

export class Chat {
  #app;
  #work;
  #shown = PAGE;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#work = new Work(app);
  }

  view() {
    const app = this.#app;
    const { key, error, settings } = app.chosen;
    if (this.#work.sessionKey !== key) {
      this.#work = new Work(app);
      this.#shown = PAGE;
    }
    const choose = (/** @type {InputEvent} */ { target }) => app.choose(/** @type {HTMLInputElement} */ (target).value);
    const stop = () => app.chosen.key === key && app.act("chat.abort", { sessionKey: key });
    return html`
      <aside id="chat" class="card" aria-label="Conversation" tabindex="-1">
        <label
          >Session
          <input id="session" .value=${live(key)} @input=${choose} aria-invalid=${Boolean(error)} spellcheck="false"
        /></label>
        <p id="settings" class=${error ? "error" : "faint"}>${error ?? (settings ? describe(settings) : "…")}</p>
        ${this.#work.view()} ${this.#transcript()}
        <form class="line" @submit=${(/** @type {SubmitEvent} */ event) => this.#send(event)}>
          <input id="message" placeholder="A message, or /queue" aria-label="Message" autocomplete="off" required />
          <button class="primary" aria-disabled=${Boolean(error)}>Send</button>
          ${button("Stop", stop, { isOff: Boolean(error) })}
        </form>
      </aside>
    `;
  }

  /** @param {SubmitEvent} event */
  #send(event) {
    event.preventDefault();
    const { key, error } = this.#app.chosen;
    const field = /** @type {HTMLInputElement} */ (document.getElementById("message"));
    if (error) return this.#app.tell(error, true);
    void this.#app.conversations.send({ sessionKey: key, message: field.value });
    field.value = "";
    document.getElementById("transcript")?.scrollTo(0, 0);
  }

  /** Its box is laid out from the bottom, so it stays at the latest unless it is scrolled. */
  #transcript() {
    const { conversations, chosen } = this.#app;
    const entries = conversations.of(chosen.key);
    const preview = conversations.preview();
    const showEarlier = () => {
      this.#shown += PAGE;
      this.#app.update();
    };
    return html`
      <div id="transcript" tabindex="0" role="log" aria-label="Messages and replies">
        <ol>
          ${entries.length ? nothing : html`<li class="faint">What you send, and the session's replies, appear here.</li>`}
          ${entries.length > this.#shown ? html`<li>${button("Show earlier", showEarlier)}</li>` : nothing}
          ${repeat(
            entries.slice(-this.#shown),
            (entry) => ("sent" in entry ? entry.sent : entry.reply.id),
            (entry) => ("sent" in entry ? this.#sent(entry.sent) : this.#reply(entry.reply)),
          )}
          ${preview ? html`<li class="bubble preview" aria-hidden="true"><p class="text">${preview}</p></li>` : nothing}
        </ol>
      </div>
    `;
  }

  /** @param {Sent} sent */
  #sent(sent) {
    const { message, state, end } = sent;
    const notes = { sending: "Sending…", unsure: "It may not have got in.", refused: `Not sent: ${end}`, stored: end };
    const again = button("Send again", () => this.#app.conversations.transmit(sent));
    return html`
      <li class="bubble sent">
        <p class="text" dir="auto">${message.message}</p>
        <p class="note">${notes[state]}</p>
        ${state === "unsure" || state === "refused" ? again : nothing}
      </li>
    `;
  }

  /** @param {Heard} reply */
  #reply(reply) {
    const { id, kind, text, error, owner, sessionKey = "" } = reply;
    const { questions, me } = this.#app;
    // Past the first page it is unknown, and an answer that comes too late does no harm.
    const isOpen =
      kind === "question" &&
      (questions.items.some((open) => open.id === id) || (questions.hasMore && id > (questions.items.at(-1)?.id ?? 0)));
    return html`
      <li class="bubble ${kind}">
        ${owner && owner !== me?.owner ? html`<p class="note line">to ${name(owner)}</p>` : nothing}
        <p class="text" dir="auto">${text}</p>
        ${error ? html`<p class="note">The cause: ${error}</p>` : nothing}
        ${isOpen ? html`<div class="actions">${answers(this.#app, { ...reply, sessionKey })}</div>` : nothing}
      </li>
    `;
  }
}
