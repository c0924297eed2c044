import { Batcher } from "./batcher.js";
import { Bridge, type ReplyHandler } from "./bridge.js";
import { Connection, type Method, newKey, type Params, type Result } from "./connection.js";
import { followReplies, streamAnswer } from "./following.js";
import type { Dial } from "./link.js";
import { type Consumer, Poller, type Running } from "./poller.js";
import { Receipt } from "./receipt.js";
import type * as wire from "./wire.js";
import { type TurnHandler, Worker } from "./worker.js";

export interface Options {
  /** How long a call is tried while the gateway is away, before it throws `Unavailable`. Default: a minute. */
  retryTimeoutMs?: number;
  /** How long `close` waits for handlers. Turns that are left are interrupted. Default: a minute. */
  drainMs?: number;
  /** Receives what your handlers throw, and each lease that expires. Default: `console.error`. */
  onError?: (error: unknown) => void;
}

export interface SendOptions extends Omit<wire.NewMessage, "sessionKey" | "message" | "idempotencyKey" | "follow"> {
  /** The chat platform's id for it. Sent again with the same id, it gets in once. */
  id?: string;
}

export interface FollowOptions extends Pick<wire.RepliesOfChat, "channel" | "chat" | "thread" | "owner"> {
  /** Ends the loop. */
  signal?: AbortSignal;
}

/** What Node does differently from a browser. */
export interface Platform {
  dial: Dial;
  onWork?(queue: Queue): void;
  onClose?(queue: Queue): unknown;
}

/** Long enough for a gateway that is starting, and short enough to report a wrong address soon. */
const CONNECT_TIMEOUT_MS = 5000;

/** A connection to a gateway, which mends itself. */
export class Queue {
  #connection: Connection;
  #sends: Batcher<wire.NewMessage, wire.Sent>;
  #running: Running[] = [];
  #closed = new AbortController();
  #closing?: Promise<void>;

  private constructor(
    /** The gateway's address, or the first of them. Its console is there too. */
    readonly url: string,
    connection: Connection,
    private readonly options: Required<Options>,
    private readonly platform: Platform,
  ) {
    this.#connection = connection;
    this.#sends = new Batcher(connection, "chat.sendMany", "messages", options.retryTimeoutMs);
  }

  /** @internal */
  static async open(url: string | string[], token: string, options: Options, platform: Platform): Promise<Queue> {
    const { retryTimeoutMs = 60_000, drainMs = 60_000, onError = console.error } = options;
    const urls = [url].flat().map((url) => url.trim().replace(/^ws/i, "http").replace(/\/+$/, ""));
    if (!urls.every((url) => /^https?:\/\//i.test(url))) throw new TypeError("the URL must begin with http or https");
    if (!token?.trim()) throw new TypeError("the token is missing");
    const connection = new Connection({ dial: platform.dial, urls, token: token.trim(), retryTimeoutMs });
    try {
      await connection.fetchTimeouts({ retryTimeoutMs: Math.min(retryTimeoutMs, CONNECT_TIMEOUT_MS) });
    } catch (error) {
      connection.close();
      throw error;
    }
    return new Queue(urls[0], connection, { retryTimeoutMs, drainMs, onError }, platform);
  }

  /** Sends a message, and resolves once it is stored. Messages get in in the order of the calls. */
  async send(session: string, text: string, { id, ...options }: SendOptions = {}): Promise<Receipt> {
    const message = { ...options, sessionKey: session, message: text, idempotencyKey: id ?? newKey(), follow: false };
    return new Receipt(this.#connection, message, await this.#sends.add(message));
  }

  /** Sends a message, and gives the text that its run streams. That always ends with the whole answer. */
  stream(session: string, text: string, options: SendOptions = {}): AsyncGenerator<string> {
    return streamAnswer(this.#connection.target, session, () => this.send(session, text, options), this.#closed.signal);
  }

  /** For a chat window: gives each of your replies in a session, questions too, and first those that you missed. */
  follow(session: string, { signal, ...route }: FollowOptions = {}): AsyncGenerator<wire.Reply> {
    const ends = signal ? [this.#closed.signal, signal] : [this.#closed.signal];
    return followReplies(this.#connection.target, { ...route, sessionKey: session }, ends);
  }

  /** Has `handler` answer turns, `concurrency` at a time. One that waits for a person or a child does not count. */
  worker(handler: TurnHandler, { agent, concurrency = 16 }: { agent?: string; concurrency?: number } = {}): Running {
    return this.#startPoller(() => new Worker(this.#connection, agent, handler, this.#reportError), concurrency);
  }

  /** Has `handler` post replies. Each is acknowledged when it returns, and tried again if it throws. */
  replies(
    handler: ReplyHandler,
    { channel, concurrency = 64 }: { channel?: string; concurrency?: number } = {},
  ): Running {
    return this.#startPoller(() => new Bridge(this.#connection, channel, handler, this.#reportError), concurrency);
  }

  /** Calls any method of the gateway's API. */
  call<M extends Method>(method: M, params: Params<M> = {} as Params<M>): Promise<Result<M>> {
    return this.#connection.call(method, params);
  }

  /** Has its workers and bridges take no more, and waits until they are done, for up to `drainMs`. */
  async drain(): Promise<void> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const timeUp = new Promise((done) => (timer = setTimeout(done, Math.min(this.options.drainMs, 2 ** 31 - 1))));
    // They stay in the list meanwhile, so that a second drain waits for them too.
    const stopping = [...this.#running];
    await Promise.race([Promise.all(stopping.map((running) => running.stop())), timeUp]);
    this.#running = this.#running.filter((running) => !stopping.includes(running));
    clearTimeout(timer);
  }

  /** Drains, and disconnects. */
  close(): Promise<void> {
    return (this.#closing ??= this.drain().then(async () => {
      this.#closed.abort();
      this.#connection.close();
      await this.platform.onClose?.(this);
    }));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #startPoller<T>(createConsumer: () => Consumer<T>, concurrency: number): Running {
    if (!Number.isInteger(concurrency) || concurrency < 1) throw new RangeError("concurrency must be 1 or more");
    const poller = new Poller(createConsumer(), concurrency);
    this.#running.push(poller);
    this.platform.onWork?.(this);
    return poller;
  }

  /** An `onError` that throws must not leak a slot, or leave other handlers running past their leases. */
  #reportError = (error: unknown): void => {
    try {
      this.options.onError(error);
    } catch (failure) {
      console.error(failure);
    }
  };
}
