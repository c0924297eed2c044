import { type Connection, ignore, type Method, newKey, type Params, type Result, RETRY_FOREVER } from "./connection.js";
import { Aborted, NoAnswer, NotFound, Unavailable } from "./errors.js";
import type { AdjustSlots } from "./poller.js";
import type * as wire from "./wire.js";

export interface AskOptions {
  /** Only one of these answers it, in any letter case. */
  choices?: string[];
  /** The owner who may answer. Default: the turn's. */
  approver?: string;
  /** When it lapses. Default: an hour, or 5 minutes once another owner's message waits behind it. */
  timeoutMs?: number;
}

export type ChildOptions = Omit<wire.NewChild, "turn" | "message" | "idempotencyKey" | "mode" | "literal" | "follow">;

type TurnMethod = Extract<
  Method,
  `worker.${"watch" | "progress" | "seam" | "say" | "ask" | "child" | "memo" | "cancel"}`
>;

/** What a turn is taken to be doing when it does several things, the greatest first. */
const ACTIVITIES = ["person", "tool", "model"] as const;

/** One run of your agent. After an abort, each call that waits throws `Aborted`. */
export class Turn {
  /** The conversation's key. */
  readonly session: string;
  /** The messages that it started with, as text for a model. */
  readonly prompt: string;
  /** The same as data, with their metadata. */
  readonly messages: wire.Message[];
  readonly owner: string | null;
  /** 1, or more if its messages have been in a turn before. */
  readonly attempt: number;
  /** The session has been reset since a worker last had it, so forget its transcript. */
  readonly reset: boolean;
  /** What `setMemo` has kept for this session. */
  memo: string | null;

  /** @internal The error to finish it with, if its lease was lost while the gateway may still hold it. */
  leaseFailure?: Error;

  #controller?: AbortController;
  #aborted?: Aborted;
  /** Aborted when its lease is lost, which abandons its pending calls. */
  #leaseController?: AbortController;
  #isOver = false;
  #doing = { person: 0, tool: 0, model: 0 };
  #waits = 0;
  #unsentText = "";
  #streaming?: Promise<void>;
  /** The calls that may yet bring messages, by their keys. */
  #incoming?: Map<string, Promise<unknown>>;
  #unread?: number[];

  /** @internal */
  constructor(
    private readonly connection: Connection,
    /** All that the gateway said of it, such as its route and what an interrupt has superseded. */
    readonly details: wire.Turn,
    private readonly adjustSlots: AdjustSlots,
  ) {
    this.session = details.sessionKey;
    this.prompt = details.prompt;
    this.messages = details.messages;
    this.owner = details.owner;
    this.attempt = details.attempt;
    this.reset = details.reset;
    this.memo = details.memo;
  }

  /** Aborted when the turn is. Pass it to your model's client and to your tools. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#aborted) this.#controller.abort(this.#aborted);
    return this.#controller.signal;
  }

  /** Runs a model call, and tells the watchdog. */
  model<T>(work: (signal: AbortSignal) => T | PromiseLike<T>): Promise<T> {
    return this.#during("model", work);
  }

  /** Runs a tool. The gateway knows of it before it begins, so a rate limit afterwards does not have it run twice. */
  tool<T>(work: (signal: AbortSignal) => T | PromiseLike<T>): Promise<T> {
    return this.#during("tool", work);
  }

  /** Waits for a person by your own means. Meanwhile the turn takes no slot. */
  person<T>(work: (signal: AbortSignal) => T | PromiseLike<T>): Promise<T> {
    return this.#waitFor(() => this.#during("person", work));
  }

  /** Tells the watchdog that a long call shows signs of life. */
  progress(): void {
    this.stream("");
  }

  /** Adds to the reply that is forming. */
  stream(text: string): void {
    this.#unsentText += text;
    this.#streaming ??= this.#sendText();
  }

  /**
   * Takes what the user has said meanwhile. Call it after each batch of tool calls, and give it to the model.
   * Before finishing, pass `last`: after null nothing more is steered in, and otherwise go on and ask again.
   */
  async seam({ last = false } = {}): Promise<wire.Messages | null> {
    await this.#streaming;
    const idempotencyKey = newKey();
    const call = this.#call("worker.seam", { last, idempotencyKey });
    const items = ({ steer }: wire.AtSeam) => (steer ? [...steer.summarized, ...steer.messages] : []);
    return (await this.#receive(idempotencyKey, call, items)).steer;
  }

  /** Says something before the answer. */
  async say(text: string, data?: unknown): Promise<void> {
    await this.#streaming;
    await this.#race(this.#call("worker.say", { text, data, idempotencyKey: newKey() }));
  }

  /** Asks a person. It gives their choice as you spelt it, or their text, or null if the question lapses. */
  async ask(text: string, options: AskOptions = {}): Promise<string | null> {
    const answer = await this.question(text, options);
    return answer && (answer.choice ?? answer.text);
  }

  /** The same, with who answered and their whole message. */
  async question(text: string, options: AskOptions = {}): Promise<wire.Answer | null> {
    await this.#streaming;
    const idempotencyKey = newKey();
    const call = this.#call("worker.ask", { ...options, text, idempotencyKey });
    const items = ({ answer }: wire.Asked) => (answer ? [answer] : []);
    return (await this.#waitFor(() => this.#receive(idempotencyKey, call, items))).answer;
  }

  /** Has a worker answer `message`, by default for this agent, and gives its reply. It ends with this turn. */
  async child(message: string, options: ChildOptions = {}): Promise<string> {
    const call = this.#call("worker.child", {
      agent: this.details.agent,
      ...options,
      message,
      idempotencyKey: newKey(),
    });
    const outcome = await this.#waitFor(() => this.#race(call));
    if (outcome.status !== "completed") throw new NoAnswer(outcome);
    return outcome.reply ?? "";
  }

  /** Keeps up to 1 KiB for this session's later turns, until a reset. */
  async setMemo(text: string | null): Promise<void> {
    await this.#race(this.#call("worker.memo", { text }));
    this.memo = text;
  }

  /** @internal Long-polls for an abort. */
  async watch(): Promise<void> {
    try {
      while (!this.#aborted) await this.#call("worker.watch", {});
    } catch {
      // The call has aborted the turn.
    }
  }

  /** @internal */
  loseLease(failure?: Error): void {
    this.leaseFailure ??= failure;
    this.#abort("lease_lost");
    (this.#leaseController ??= new AbortController()).abort(this.#aborted);
  }

  /** @internal */
  get isLeaseLost(): boolean {
    return this.#leaseController?.signal.aborted ?? false;
  }

  /** @internal */
  get isAborted(): boolean {
    return this.#aborted !== undefined;
  }

  /** @internal After the handler: frees its slot, and returns the items that arrived too late for it. */
  async finalize(): Promise<number[] | undefined> {
    this.#isOver = true;
    if (this.#waits === 0) this.adjustSlots(1);
    if (this.#streaming) await this.#streaming;
    for (const [idempotencyKey, call] of this.#incoming ?? []) {
      await this.#send("worker.cancel", { idempotencyKey })
        .then(() => call)
        .catch(ignore);
    }
    this.#abort("ended");
    return this.#unread;
  }

  #abort(reason: string): void {
    // An error is costly to make, and most turns end with nobody listening.
    this.#aborted ??= reason === "ended" ? ENDED : new Aborted(reason);
    this.#controller?.abort(this.#aborted);
  }

  async #call<M extends TurnMethod>(method: M, params: Omit<Params<M>, "turn">): Promise<Result<M>> {
    if (this.#aborted) throw this.#aborted;
    return this.#send(method, params);
  }

  async #send<M extends TurnMethod>(method: M, params: Omit<Params<M>, "turn">): Promise<Result<M>> {
    const { signal } = (this.#leaseController ??= new AbortController());
    // Text that is repeated would be shown twice.
    const isSafeToRepeat = method !== "worker.progress" || !("text" in params);
    try {
      const whole = { ...params, turn: this.details.turn } as Params<M>;
      const result = await this.connection.call(method, whole, { ...RETRY_FOREVER, isSafeToRepeat, signal });
      if (result.aborted) this.#abort((result as wire.TurnState).reason ?? "aborted");
      return result;
    } catch (error) {
      // For a child, `NotFound` can also mean that its answer was evicted.
      const hasEnded = error instanceof NotFound && method !== "worker.child";
      if (hasEnded || (method === "worker.watch" && !(error instanceof Unavailable))) this.loseLease();
      throw this.#aborted ?? error;
    }
  }

  /** Gives what `work` gives, or throws as soon as the turn is aborted. */
  #race<T>(work: T | PromiseLike<T>): Promise<T> {
    const { signal } = this;
    return new Promise<T>((resolve, reject) => {
      const abort = () => reject(signal.reason);
      const settled = Promise.resolve(work).then(resolve, reject);
      if (signal.aborted) return abort();
      signal.addEventListener("abort", abort, { once: true });
      void settled.then(() => signal.removeEventListener("abort", abort));
    });
  }

  /** For a call that brings messages. Those that the handler is no longer there for are handed back. */
  #receive<T>(key: string, call: Promise<T>, messagesOf: (result: T) => wire.Message[]): Promise<T> {
    const noted = call.then((result) => {
      if (!this.#isOver && !this.#aborted) return result;
      (this.#unread ??= []).push(...messagesOf(result).map((message) => message.item));
      throw this.#aborted ?? ENDED;
    });
    (this.#incoming ??= new Map()).set(key, noted);
    noted.finally(() => this.#incoming?.delete(key)).catch(ignore);
    return this.#race(noted);
  }

  async #waitFor<T>(work: () => Promise<T>): Promise<T> {
    if (this.#waits++ === 0 && !this.#isOver) this.adjustSlots(1);
    try {
      return await work();
    } finally {
      if (--this.#waits === 0 && !this.#isOver) this.adjustSlots(-1);
    }
  }

  async #during<T>(activity: (typeof ACTIVITIES)[number], work: (signal: AbortSignal) => T | PromiseLike<T>) {
    this.#doing[activity]++;
    try {
      if (activity === "tool") await this.#race(this.#call("worker.progress", { activity }));
      this.signal.throwIfAborted();
      if (activity !== "tool" || this.#doing.person > 0) this.#reportActivity();
      return await this.#race(work(this.signal));
    } finally {
      this.#doing[activity]--;
      this.#reportActivity();
    }
  }

  #reportActivity(): void {
    const activity = ACTIVITIES.find((activity) => this.#doing[activity] > 0) ?? "other";
    this.#call("worker.progress", { activity }).catch(ignore);
  }

  /** One call is out at a time, and what comes meanwhile shares the next. A preview is not worth failing for. */
  async #sendText(): Promise<void> {
    do {
      const text = this.#unsentText.slice(0, MAX_TEXT).replace(/[\ud800-\udbff]$/, "");
      this.#unsentText = this.#unsentText.slice(text.length);
      await this.#call("worker.progress", { text }).catch(ignore);
      // Half an emoji waits for its other half.
    } while (/^(?![\ud800-\udbff]$)./s.test(this.#unsentText));
    this.#streaming = undefined;
  }
}

const ENDED = new Aborted("ended");
const MAX_TEXT = 1 << 18;
