// What this tab has sent, and the replies that it has heard of. The gateway keeps no transcript.

/** @import {App} from "./app.js" */
/** @import * as api from "./libraries.js" */
import { newKey, QueueError, Unavailable } from "./libraries.js";

/**
 * @typedef {object} Sent
 * @property {api.NewMessage} message
 * @property {number} at
 * @property {"sending" | "unsure" | "refused" | "stored"} state
 * @property {string} [runId]
 * @property {string} [end] what became of it, which is empty if it was answered
 */
/** @typedef {Pick<api.Reply, "id" | "kind" | "text" | "madeAt" | "runIds"> & Partial<api.Reply>} Heard */

/** The most that is kept: of sent messages, and of replies by number and by characters. */
const MAX_SENT = 200;
const MAX_REPLIES = 5000;
const MAX_CHARS = 32e6;

/** A send that has had no answer for this many milliseconds is one that a person may make again. */
const SLOW = 2000;

export class Conversations {
  /** @type {Sent[]} */
  #sent = JSON.parse(sessionStorage.getItem("sent") ?? "[]");
  /** @type {Map<number, Heard>} oldest first */
  #replies = new Map();
  #chars = 0;
  /** @type {Map<number, string[]>} the pieces of the chosen session's replies that are forming, by run */
  #previews = new Map();
  #hasGap = true;
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    // After a reload their replies are asked for again.
    this.#sent.forEach((sent) =>
      Object.assign(sent, { end: undefined }, sent.state === "sending" && { state: "unsure" }),
    );
  }

  /** @param {api.NewMessage} message */
  send(message) {
    const isInDoubt = (/** @type {Sent} */ { state, at }) =>
      state === "unsure" || (state === "sending" && (this.#app.trouble() || this.#app.history.now() - at > SLOW));
    const isSame = (/** @type {Sent} */ { message: earlier }) =>
      earlier.sessionKey === message.sessionKey &&
      earlier.message === message.message &&
      earlier.answers === message.answers;
    const again = this.#sent.find((sent) => isSame(sent) && isInDoubt(sent));
    /** @type {Sent} */
    const sent = again ?? {
      message: { idempotencyKey: newKey(), ...message },
      at: this.#app.history.now(),
      state: "sending",
    };
    if (!again) this.#sent = [...this.#sent.slice(1 - MAX_SENT), sent];
    return this.transmit(sent);
  }

  /**
   * It has its key, so however often this is called it gets in once.
   * @param {Sent} sent
   */
  async transmit(sent) {
    this.#change(sent, { state: "sending", end: undefined });
    try {
      const { runId } = await this.#app.connection.call("chat.send", sent.message);
      this.#change(sent, { state: "stored", runId });
    } catch (error) {
      const { message, inDoubt } = /** @type {QueueError} */ (error);
      if (sent.state === "sending") this.#change(sent, { state: inDoubt ? "unsure" : "refused", end: message });
    }
    this.#app.refresh();
  }

  /** @param {Heard} reply */
  addReply(reply) {
    this.#chars += reply.text.length - (this.#replies.get(reply.id)?.text.length ?? 0);
    this.#replies.set(reply.id, reply);
    if (reply.kind !== "command" && reply.run) this.#previews.delete(reply.run);
    // Those of other sessions go first. A session's own can be asked for again when it is chosen.
    for (const [id, { sessionKey, text }] of this.#replies) {
      if (this.#replies.size <= MAX_REPLIES && this.#chars <= MAX_CHARS) break;
      if (sessionKey === this.#app.chosen.key && this.#replies.size <= 2 * MAX_REPLIES) continue;
      this.#replies.delete(id);
      this.#chars -= text.length;
    }
  }

  /** @param {api.Preview} preview */
  addPreview({ sessionKey, run, number, text }) {
    if (sessionKey !== this.#app.chosen.key) return;
    this.#previews.set(run, Object.assign(this.#previews.get(run) ?? [], { [number]: text }));
  }

  /** Says that replies of the chosen session may have been missed. */
  noteGap() {
    this.#hasGap = true;
    this.#previews.clear();
  }

  /**
   * Asks for what was missed, and for the end of each message that is no longer in the queue.
   * @param {string} sessionKey
   * @param {api.Session | undefined} session
   */
  async catchUp(sessionKey, session) {
    const { active = [], waiting = [] } = session ?? {};
    if (active.length === 0) this.#previews.clear();
    const sent = this.#sentTo(sessionKey);
    if (this.#hasGap) {
      this.#hasGap = false;
      sent.forEach((one) => one.state === "stored" && (one.end = undefined));
      await this.#fetchReplies(sessionKey).catch((error) => {
        this.#hasGap = true;
        throw error;
      });
    }
    const present = new Set(
      [...waiting, ...active.flatMap((run) => [...run.items, ...run.unconfirmed])].map(({ runId }) => runId),
    );
    sent.forEach((one) => present.has(one.runId ?? "") && (one.end = undefined));
    await Promise.all(
      sent
        .filter(({ runId, end }) => runId && end === undefined && !present.has(runId))
        .map((one) => this.#fetchEnd(one)),
    );
  }

  /**
   * In order of time, and each reply after what it answers.
   * @param {string} sessionKey
   * @returns {({sent: Sent} | {reply: Heard})[]}
   */
  of(sessionKey) {
    const sent = this.#sentTo(sessionKey);
    const sentAt = new Map(sent.map(({ runId, at }) => [runId, at]));
    const replies = [...this.#replies.values()].filter((reply) => reply.sessionKey === sessionKey);
    const timeOf = (/** @type {Heard} */ reply) =>
      Math.max(reply.madeAt, ...reply.runIds.map((id) => sentAt.get(id) ?? 0));
    const all = [
      ...sent.map((sent) => ({ sent, at: sent.at })),
      ...replies.map((reply) => ({ reply, at: timeOf(reply) })),
    ];
    return all.sort((one, other) => one.at - other.at);
  }

  preview() {
    return [...this.#previews.values()].flat().join("\n");
  }

  /** @param {string} sessionKey */
  #sentTo(sessionKey) {
    return this.#sent.filter(({ message }) => message.sessionKey === sessionKey);
  }

  /** @param {string} sessionKey */
  async #fetchReplies(sessionKey) {
    /** @type {number | null} */
    let cursor = null;
    do {
      /** @type {api.ReplyPage} */
      const page = await this.#app.call("chat.replies", { sessionKey, cursor });
      page.replies.forEach((reply) => this.addReply(reply));
      cursor = page.nextCursor;
    } while (cursor !== null);
  }

  /**
   * This has the answer even after a bridge has taken it.
   * @param {Sent} sent
   */
  async #fetchEnd(sent) {
    const { sessionKey } = sent.message;
    try {
      const { runId, status, reason, error, reply, replyId } = await this.#app.call("chat.wait", {
        sessionKey,
        runId: sent.runId ?? "",
        timeoutMs: 0,
      });
      if (status === "timeout" || status === "deferred") return;
      sent.end =
        status === "completed" || status === "command" ? "" : [status, error ?? reason].filter(Boolean).join(": ");
      if (replyId === null || reply === null) return;
      const known = this.#replies.get(replyId) ?? {
        id: replyId,
        kind: "answer",
        sessionKey,
        text: reply,
        madeAt: 0,
        runIds: [],
      };
      this.addReply({ ...known, runIds: [...new Set([...known.runIds, runId])] });
    } catch (error) {
      if (error instanceof Unavailable || !(error instanceof QueueError)) throw error;
      sent.end = "The queue no longer knows of it.";
    }
  }

  /**
   * @param {Sent} sent
   * @param {Partial<Sent>} change
   */
  #change(sent, change) {
    Object.assign(sent, change);
    this.#app.update();
    try {
      sessionStorage.setItem("sent", JSON.stringify(this.#sent));
    } catch {
      // The browser has no more room, so a reload will show less.
    }
  }
}
