// What the console knows of the queue, and how it keeps up. Events say what happened, and listings what is so now.

/** @import * as api from "./libraries.js" */
import { signOut, signOutAsRefused } from "./access.js";
import { Conversations } from "./conversations.js";
import { History } from "./history.js";
import { Connection, dial, QueueError, Unavailable } from "./libraries.js";
import { Listing } from "./listing.js";
import { Readout } from "./readout.js";
import { duration } from "./ui.js";

// All in milliseconds.
const POLL_PERIOD = 400;
const HIDDEN_POLL_PERIOD = 5000;
const FULL_LIST_PERIOD = 5000;
/** A poll that takes longer than this means that the gateway is frozen or cut off. */
const PATIENCE = 2500;
const SEND_RETRY_TIMEOUT_MS = 30000;
const NOTICE_TIME = 8000;

/** @typedef {{key: string, error?: string, waiting: api.Waiting[], settings?: api.Settings | null}} Chosen */

export class App {
  /** @type {api.Info | undefined} */
  me;
  /** @type {api.Status | undefined} */
  status;
  /** @type {api.Run[]} the most silent first */
  runs = [];
  questions = new Listing(async (page) => listed(await this.call("questions.list", page), "questions"));
  interrupted = new Listing(async (page) => listed(await this.call("interrupted.list", page), "messages"));
  undelivered = new Listing(async (page) => listed(await this.call("replies.list", page), "replies"));
  history = new History();
  readout = new Readout();
  conversations = new Conversations(this);
  /** @type {Chosen} exactly what the Session field says, and what is known of it */
  chosen = { key: "", waiting: [] };
  /** @type {string[]} the sessions whose rows can be seen */
  inSight = [];
  /** @type {"Sessions" | "Workers" | "Tokens"} */
  tab = "Sessions";
  notice = { text: "", isError: false, until: 0 };

  connection;
  #draw;
  #isDrawDue = false;
  #isOpen = false;
  #hasGaps = true;
  #listedAllAt = -Infinity;
  /** @type {number | undefined} when the oldest poll that has had no answer began */
  #askedAt;
  #wake = () => {};

  /**
   * @param {string} token
   * @param {() => void} draw
   */
  constructor(token, draw) {
    this.#draw = draw;
    const url = new URL(".", location.href).href.replace(/\/$/, "");
    this.connection = new Connection({ dial, urls: [url], token, retryTimeoutMs: SEND_RETRY_TIMEOUT_MS });
    this.connection.onOpen = () => this.#begin();
    this.connection.onDisconnect = () => (this.#isOpen = false);
    this.connection.onEnd = () => signOutAsRefused(this.me !== undefined);
    this.connection.onNotification = (notification) => this.#hear(notification);
    void this.#keepUp();
    // A poll that hangs draws nothing.
    setInterval(() => this.update(), 1000);
  }

  get isAdmin() {
    return this.me?.role === "admin";
  }

  /** Why what is shown may be out of date, if it may. */
  trouble() {
    const silence = performance.now() - (this.#askedAt ?? Infinity);
    if (!this.#isOpen) return this.me ? "reconnecting" : "connecting";
    return silence > PATIENCE ? `no answer for ${duration(silence)}` : "";
  }

  /** Draws the page again, before anything else can be clicked. */
  update() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    queueMicrotask(() => {
      this.#isDrawDue = false;
      if (performance.now() > this.notice.until) this.notice.text = "";
      this.#draw();
    });
  }

  /** Asks the gateway again, now. */
  refresh() {
    this.#wake();
    this.update();
  }

  /**
   * It fails at once if the gateway is away, so that no click takes effect long after it was made.
   * @template {api.Method} M
   * @param {M} method
   * @param {api.Params<M>} params
   * @returns {Promise<api.Result<M>>}
   */
  async call(method, params) {
    if (!this.#isOpen) throw new Unavailable("there is no connection to the gateway", "unavailable");
    return this.connection.call(method, params, { retryTimeoutMs: 0 });
  }

  /**
   * Calls a method for the user, and shows what it says or why it failed.
   * @template {api.Method} M
   * @param {M} method
   * @param {api.Params<M>} params
   * @returns {Promise<api.Result<M> | undefined>}
   */
  async act(method, params) {
    const session = this.chosen.key;
    try {
      const result = await this.call(method, params);
      const { text, now } = /** @type {{text?: string, now?: number}} */ (result);
      // A status has a text too, which is no news.
      if (text && now === undefined && session === this.chosen.key) this.tell(text);
      return result;
    } catch (error) {
      const { message, inDoubt } = /** @type {QueueError} */ (error);
      this.tell(inDoubt ? `It is unknown whether that took effect: ${message}` : `That failed: ${message}`, true);
    } finally {
      this.refresh();
    }
  }

  /** @param {string} text */
  tell(text, isError = false) {
    this.notice = { text, isError, until: performance.now() + NOTICE_TIME };
    this.update();
  }

  /** @param {string} key */
  choose(key) {
    if (key === this.chosen.key) return;
    this.chosen = { key, waiting: [], error: key ? undefined : "Name a session, or choose one from the list." };
    this.notice.text = "";
    this.conversations.noteGap();
    sessionStorage.setItem("session", key);
    this.refresh();
  }

  /** @param {App["tab"]} tab */
  showTab(tab) {
    this.tab = tab;
    this.refresh();
  }

  #begin() {
    this.#isOpen = true;
    this.#askedAt = undefined;
    this.#hasGaps = true;
    this.#listedAllAt = -Infinity;
    // It may be another queue, which uses the same numbers again.
    this.history.tracks.clear();
    this.conversations.noteGap();
    this.call("events.subscribe", {}).catch(() => {});
    this.refresh();
  }

  /** @param {api.Notification} notification */
  #hear({ method, params }) {
    if (method === "event") {
      this.history.add(params);
      this.readout.add(params, this.history.now());
    } else if (method === "reply") {
      this.conversations.addReply(params);
      if (params.error) this.readout.addFailure(params);
    } else if (method === "stream") {
      this.conversations.addPreview(params);
    } else if (method === "missed") {
      this.#hasGaps = true;
      this.conversations.noteGap();
    }
  }

  async #keepUp() {
    for (;;) {
      const woken = new Promise((wake) => (this.#wake = () => wake(undefined)));
      if (this.#isOpen) {
        this.#askedAt ??= performance.now();
        // A failure shows as trouble, and the next poll asks again.
        await this.#poll().then(() => (this.#askedAt = undefined), rethrowFaults);
      }
      this.history.prune(this.chosen.key);
      this.update();
      const timer = setTimeout(this.#wake, document.hidden ? HIDDEN_POLL_PERIOD : POLL_PERIOD);
      await woken;
      clearTimeout(timer);
    }
  }

  async #poll() {
    const me = await this.call("server.info", {});
    if (me.role === "worker") return signOut("That is a worker's token, which may not watch the queue.");
    if (!this.me) this.choose(sessionStorage.getItem("session") || `${me.sessionPrefix}main`);
    this.me = me;
    this.history.setClock(me.now);
    if (this.#hasGaps && performance.now() - this.#listedAllAt > FULL_LIST_PERIOD) await this.#listAll();
    await Promise.all([
      this.#lookAtChosen(this.chosen),
      ...this.inSight.map((key) => this.#lookAt(key).catch(rethrowFaults)),
      this.questions.load(),
      this.interrupted.load(),
      this.isAdmin && this.#lookAsAdmin(),
    ]);
  }

  async #lookAsAdmin() {
    const [status, { runs }] = await Promise.all([
      this.call("lanes.list", {}),
      this.call("runs.list", {}),
      this.undelivered.load(),
    ]);
    this.status = status;
    this.runs = runs;
  }

  /** @param {Chosen} chosen which is forgotten if another is chosen meanwhile */
  async #lookAtChosen(chosen) {
    const sessionKey = chosen.key;
    if (!sessionKey) return;
    try {
      const [{ waiting }, { settings }, session] = await Promise.all([
        this.call("queue.list", { sessionKey }),
        this.call("sessions.settings", { sessionKey }),
        this.#lookAt(sessionKey),
      ]);
      Object.assign(chosen, { waiting, settings, error: undefined });
      await this.conversations.catchUp(sessionKey, session);
    } catch (error) {
      if (error instanceof Unavailable || !(error instanceof QueueError)) throw error;
      Object.assign(chosen, { waiting: [], settings: undefined, error: `That session is refused: ${error.message}` });
    }
  }

  /** @param {string} sessionKey */
  async #lookAt(sessionKey) {
    const asked = this.history.now();
    const [session] = (await this.call("sessions.list", { sessionKey })).sessions;
    this.history.mend(sessionKey, session, asked);
    return session;
  }

  /** Closes the gaps that a new connection or missed events leave. */
  async #listAll() {
    const asked = this.history.now();
    // First, so that it heads the list.
    this.history.track(this.chosen.key);
    const idle = new Set(this.history.tracks.keys());
    this.#hasGaps = false;
    for (let cursor = /** @type {number | null} */ (0); cursor !== null;) {
      /** @type {api.SessionPage} */
      const page = await this.call("sessions.list", { cursor, limit: 1000 });
      for (const session of page.sessions) {
        this.history.mend(session.sessionKey, session, asked);
        idle.delete(session.sessionKey);
      }
      cursor = page.nextCursor;
      this.#askedAt = performance.now();
    }
    idle.forEach((key) => this.history.mend(key, undefined, asked));
    this.#listedAllAt = performance.now();
  }
}

/**
 * @template {string} Field
 * @template {{nextCursor: number | null} & Record<Field, unknown[]>} Page
 * @param {Page} page
 * @param {Field} field
 * @returns {[Page[Field], number | null]}
 */
function listed(page, field) {
  return [page[field], page.nextCursor];
}

/**
 * Reports the page's own faults, and passes over the gateway's refusals.
 * @param {unknown} error
 */
function rethrowFaults(error) {
  if (!(error instanceof QueueError)) reportError(error);
}
