// Keeps one WebSocket open to any of the gateways, and reconnects with backoff.

import { Denied, QueueError, Unavailable } from "./errors.js";

/** What a standard WebSocket and one of `ws` have in common. */
export interface Socket {
  send(text: string): void;
  /** Closes it at once, even if the peer is silent. */
  drop(): void;
  /** `drop` cannot avoid a close frame, which the gateway takes as a bridge's release of its replies. */
  readonly sendsCloseFrame: boolean;
}

export interface SocketEvents {
  message(text: string): void;
  close(code: number, reason: string): void;
}

/** Rejects with a `QueueError` if a retry cannot succeed. */
export type Dial = (url: string, token: string, events: SocketEvents) => Promise<Socket>;

/** The handshake was refused by a leader that is still loading the queue. */
export class LeaderLoading extends Error {}

export interface LinkEvents {
  open(): void;
  message(text: string): void;
  /** The socket has closed, or could not be opened. */
  disconnect(cause: string): void;
  /** The link is closed permanently. */
  end(error: QueueError): void;
  /** A handshake that began at `dialedAt` failed with `LeaderLoading`. */
  leaderLoading(dialedAt: number): void;
  beforeCloseFrame(): void;
}

export const DIAL_TIMEOUT_MS = 5000;
export const DEFAULT_MAX_BACKOFF_MS = 1000;
const MIN_BACKOFF_MS = 20;
const POLICY_VIOLATION = 1008;
const FATAL_CLOSE_CODES = new Set([1002, POLICY_VIOLATION, 1009]);

export const sleep = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));

export class Link {
  socket?: Socket;
  maxBackoffMs = DEFAULT_MAX_BACKOFF_MS;
  #isClosed = false;

  constructor(
    private readonly dial: Dial,
    private readonly urls: string[],
    private readonly token: string,
    private readonly events: LinkEvents,
  ) {
    void this.#runConnectLoop();
  }

  /** A reconnect follows, unless the link is closed. */
  dropSocket(): void {
    if (this.socket?.sendsCloseFrame) this.events.beforeCloseFrame();
    this.socket?.drop();
  }

  close(error: QueueError): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.events.end(error);
    this.dropSocket();
  }

  async #runConnectLoop(): Promise<void> {
    for (let attempt = 0, failureCount = 0; !this.#isClosed; attempt++) {
      const [url, dialedAt] = [this.urls[attempt % this.urls.length], performance.now()];
      let cause: string;
      try {
        cause = await this.#serveSocket(url);
        failureCount = 0;
      } catch (error) {
        if (error instanceof QueueError) return this.close(error);
        if (error instanceof LeaderLoading) this.events.leaderLoading(dialedAt);
        // A name with several addresses fails with an AggregateError, which has no message.
        cause = (error instanceof AggregateError ? error.errors[0] : error).message;
        failureCount++;
      }
      this.events.disconnect(`${url}: ${cause}`);
      await sleep(Math.min(MIN_BACKOFF_MS * 2 ** failureCount, this.maxBackoffMs) * (0.5 + Math.random() / 2));
    }
  }

  /** Resolves to the reason why the socket closed. */
  async #serveSocket(url: string): Promise<string> {
    const closed = Promise.withResolvers<[number, string]>();
    const socket = await this.dial(url, this.token, {
      message: this.events.message,
      close: (code, reason) => closed.resolve([code, reason]),
    });
    if (this.#isClosed) {
      socket.drop();
    } else {
      this.socket = socket;
      this.events.open();
    }
    const [code, reason] = await closed.promise;
    this.socket = undefined;
    if (!FATAL_CLOSE_CODES.has(code)) return reason || "the connection was lost";
    throw code === POLICY_VIOLATION ? new Denied(reason, "denied") : new Unavailable(reason, "closed");
  }
}
