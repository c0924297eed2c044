// Answering a question, wherever it is shown.

/** @import {App} from "./app.js" */
/** @import {OpenQuestion, Reply} from "./libraries.js" */
import { html, nothing } from "./libraries.js";
import { button, name } from "./ui.js";

/**
 * Its choices as buttons, or a field if it has none. Only the admin can answer in another's name.
 * @param {App} app
 * @param {Pick<OpenQuestion, "id" | "sessionKey"> & Partial<Pick<Reply, "channel" | "chat" | "thread" | "owner" | "approver" | "choices">>} question
 */
export function answers(app, { id, sessionKey, channel, chat, thread, owner, approver, choices }) {
  const asked = approver ?? owner;
  const isOwn = asked === app.me?.owner;
  if (!asked) return nothing;
  if (!isOwn && !app.isAdmin) return html`<span class="faint line">for ${name(asked)}</span>`;
  // With one key for the question, only the first answer counts.
  const route = { sessionKey, channel, chat, thread, idempotencyKey: `answer-${id}`, literal: true };
  const answer = (/** @type {string} */ message) =>
    app.conversations.send({ ...route, message, answers: id, owner: isOwn ? undefined : asked });
  const submit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    void answer(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("answer")));
  };
  const field = html`<form class="line" @submit=${submit}>
    <input name="answer" aria-label="Answer" autocomplete="off" required /><button>Answer</button>
  </form>`;
  return html`${isOwn ? nothing : html`<span class="faint line">as ${name(asked)}</span>`}
  ${choices?.length ? choices.map((choice) => button(choice, () => answer(choice))) : field}`;
}
