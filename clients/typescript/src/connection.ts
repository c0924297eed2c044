// JSON-RPC over a link that reconnects. A call is repeated only if that is safe.

import { fromWire, inDoubt, QueueError, Unavailable } from "./errors.js";
import { DEFAULT_HEARTBEAT_MS, Heartbeat } from "./heartbeat.js";
import { checkSize } from "./limits.js";
import { DEFAULT_MAX_BACKOFF_MS, type Dial, Link } from "./link.js";
import { type Methods, type Notification, REPEAT, type RpcError, type Timeouts } from "./wire.js";

export type Method = keyof Methods;
export type Params<M extends Method> = Methods[M]["params"];
export type Result<M extends Method> = Methods[M]["result"];

export interface Target {
  dial: Dial;
  urls: string[];
  token: string;
  retryTimeoutMs: number;
}

export interface CallOptions {
  /** Overrides the method's `x-repeat` in the API description. */
  isSafeToRepeat?: boolean;
  /** How long the call is retried, from its first failure. */
  retryTimeoutMs?: number;
  /** Abandons the call. If it has been sent, it may still take effect. */
  signal?: AbortSignal;
  /** Runs as the result is read, before any later response is. */
  onResult?: () => void;
}

/** The connection's events that affect leases. */
export interface LeaseObserver {
  /** The socket is new, or `leaseMs` has changed. */
  onRenewalDue(): void;
  /** No lease was counting down at some time after `dialedAt`. */
  onLeaderLoading(dialedAt: number): void;
  onBeforeCloseFrame(): void;
  onEnd(): void;
}

interface Call extends CallOptions {
  text: string;
  isInFlight: boolean;
  sentAt: number;
  mayHaveActed: boolean;
  failingSince?: number;
  resolve(result: never): void;
  reject(error: unknown): void;
}

export const RETRY_DELAY_MS = 200;
export const RETRY_FOREVER = { retryTimeoutMs: Infinity };
export const NO_RETRY = { retryTimeoutMs: 0 };
/** A call that fails after this long in flight was a long poll, so its retry timeout starts again. */
const LONG_POLL_MS = 15_000;
/** A silent socket is dropped within three heartbeats, which leaves time to renew on another. */
const HEARTBEATS_PER_LEASE = 5;
const RECONNECTS_PER_LEASE = 30;

export class Connection {
  onNotification: (notification: Notification) => void = ignore;
  /** Called for each new socket, before the pending calls are sent. */
  onOpen = ignore;
  /** Called when a socket has closed, or could not be opened. */
  onDisconnect = ignore;
  onEnd: (error: QueueError) => void = ignore;
  #calls = new Map<number, Call>();
  #lastId = 0;
  #endError?: QueueError;
  #timeouts?: Timeouts;
  /** The latest time at which a call was sent that has since had its result. */
  #confirmedAt = -Infinity;
  #leaseObservers = new Set<LeaseObserver>();
  #link: Link;
  #heartbeat = new Heartbeat(
    () => this.#sendProbe(),
    () => this.#link.dropSocket(),
  );

  constructor(readonly target: Target) {
    this.#link = new Link(target.dial, target.urls, target.token, {
      open: () => this.#handleOpen(),
      message: (text) => this.#handleMessage(JSON.parse(text)),
      disconnect: (cause) => this.#handleDisconnect(cause),
      end: (error) => this.#handleEnd(error),
      leaderLoading: (dialedAt) => this.#leaseObservers.forEach((observer) => observer.onLeaderLoading(dialedAt)),
      beforeCloseFrame: () => this.#leaseObservers.forEach((observer) => observer.onBeforeCloseFrame()),
    });
  }

  /** The gateway's timeouts, as of the last heartbeat. `fetchTimeouts` must have succeeded once. */
  get timeouts(): Timeouts {
    return this.#timeouts!;
  }

  get isOpen(): boolean {
    return this.#link.socket !== undefined && !this.isEnded;
  }

  get isEnded(): boolean {
    return this.#endError !== undefined;
  }

  async fetchTimeouts(options: CallOptions): Promise<void> {
    const { timeouts, version } = await this.call("server.info", {}, options);
    if (!timeouts) throw new QueueError(`gateway ${version} reports no timeouts: upgrade it first`, "unsupported");
    const hasLeaseChanged = timeouts.leaseMs !== this.#timeouts?.leaseMs;
    this.#timeouts = timeouts;
    if (!hasLeaseChanged) return;
    this.#configureIntervals();
    this.#leaseObservers.forEach((observer) => observer.onRenewalDue());
  }

  addLeaseObserver(observer: LeaseObserver): void {
    this.#leaseObservers.add(observer);
    this.#configureIntervals();
  }

  removeLeaseObserver(observer: LeaseObserver): void {
    this.#leaseObservers.delete(observer);
    this.#configureIntervals();
  }

  async call<M extends Method>(method: M, params: Params<M>, options: CallOptions = {}): Promise<Result<M>> {
    const repeat = REPEAT[method];
    const hasKey = Boolean((params as { idempotencyKey?: string }).idempotencyKey);
    const isSafeToRepeat = repeat === "keyed" ? hasKey : repeat !== "never";
    return this.callWithJson(method, checkSize(JSON.stringify(params)), { isSafeToRepeat, ...options });
  }

  /**
   * For a call that takes or renews leases. Each lasts at least `leaseMs` from `confirmedAt`, since the gateway had not
   * lost this socket by then. For a long poll that is the time of the last heartbeat, rather than of the poll itself.
   */
  async callForLeases<M extends Method>(method: M, params: Params<M>, options: CallOptions) {
    let confirmedAt = -Infinity;
    const result = await this.call(method, params, { ...options, onResult: () => (confirmedAt = this.#confirmedAt) });
    return { result, confirmedAt };
  }

  callWithJson<M extends Method>(method: M, params: string, options: CallOptions): Promise<Result<M>> {
    return new Promise((resolve, reject) => {
      if (this.#endError) throw this.#endError;
      options.signal?.throwIfAborted();
      const id = ++this.#lastId;
      const text = `{"jsonrpc":"2.0","id":${id},"method":${JSON.stringify(method)},"params":${params}}`;
      const call: Call = { ...options, text, isInFlight: false, sentAt: 0, mayHaveActed: false, resolve, reject };
      if (options.signal) this.#abandonOnAbort(options.signal, id, call);
      this.#calls.set(id, call);
      this.#sendCall(call);
    });
  }

  close(): void {
    this.#link.close(new QueueError("the client has been closed", "closed"));
  }

  #configureIntervals(): void {
    const hasLeases = this.#leaseObservers.size > 0;
    const leaseMs = hasLeases ? this.timeouts.leaseMs : Infinity;
    this.#heartbeat.configure(Math.min(leaseMs / HEARTBEATS_PER_LEASE, DEFAULT_HEARTBEAT_MS), hasLeases);
    this.#link.maxBackoffMs = Math.min(leaseMs / RECONNECTS_PER_LEASE, DEFAULT_MAX_BACKOFF_MS);
  }

  #sendProbe(): void {
    this.fetchTimeouts(NO_RETRY).catch(ignore);
  }

  #abandonOnAbort(signal: AbortSignal, id: number, call: Call): void {
    const { resolve, reject } = call;
    const abandon = () => this.#calls.delete(id) && reject(signal.reason);
    signal.addEventListener("abort", abandon, { once: true });
    call.resolve = (result) => (signal.removeEventListener("abort", abandon), resolve(result));
    call.reject = (error) => (signal.removeEventListener("abort", abandon), reject(error));
  }

  #sendCall(call: Call): void {
    if (call.isInFlight || !this.#link.socket) return;
    call.isInFlight = true;
    call.sentAt = performance.now();
    this.#link.socket.send(call.text);
  }

  #handleOpen(): void {
    this.#heartbeat.start();
    // This gateway may have other timeouts than the last.
    if (this.#timeouts) this.#sendProbe();
    this.#leaseObservers.forEach((observer) => observer.onRenewalDue());
    this.onOpen();
    this.#calls.forEach((call) => this.#sendCall(call));
  }

  #handleMessage(message: { id: number; result: never; error?: RpcError } | Notification): void {
    this.#heartbeat.recordMessage();
    if ("method" in message) return this.onNotification(message);
    const { id, result, error } = message;
    const call = this.#calls.get(id);
    if (!call) return;
    if (!error) {
      this.#calls.delete(id);
      this.#confirmedAt = Math.max(this.#confirmedAt, call.sentAt);
      call.onResult?.();
      return call.resolve(result);
    }
    const failure = fromWire(error);
    call.isInFlight = false;
    if (!(failure instanceof Unavailable)) return this.#failCall(id, call, failure);
    if (performance.now() - call.sentAt > LONG_POLL_MS) call.failingSince = undefined;
    this.#recordFailure(id, call, failure);
    setTimeout(() => this.#calls.has(id) && this.#sendCall(call), RETRY_DELAY_MS);
  }

  #handleDisconnect(cause: string): void {
    this.#heartbeat.stop();
    this.onDisconnect();
    for (const [id, call] of this.#calls) {
      this.#recordFailure(id, call, new Unavailable(cause, "unavailable", call.isInFlight));
    }
  }

  #handleEnd(error: QueueError): void {
    this.#endError = error;
    this.#heartbeat.stop();
    for (const [id, call] of this.#calls) {
      this.#failCall(id, call, call.isInFlight || call.mayHaveActed ? inDoubt(error) : error);
    }
    this.onEnd(error);
    this.#leaseObservers.forEach((observer) => observer.onEnd());
  }

  /** Leaves the call pending, unless a repeat is unsafe or its retry timeout has passed. */
  #recordFailure(id: number, call: Call, cause: Unavailable): void {
    const now = performance.now();
    // A call that was in flight on a lost socket had reached a gateway since its last failure.
    if (call.isInFlight || call.failingSince === undefined) call.failingSince = now;
    call.isInFlight = false;
    call.mayHaveActed ||= cause.inDoubt;
    const hasTimedOut = now - call.failingSince >= (call.retryTimeoutMs ?? this.target.retryTimeoutMs);
    if (hasTimedOut || (call.mayHaveActed && !call.isSafeToRepeat)) {
      this.#failCall(id, call, new Unavailable(cause.message, cause.reason, call.mayHaveActed));
    }
  }

  #failCall(id: number, call: Call, error: QueueError): void {
    this.#calls.delete(id);
    call.reject(error);
  }
}

export function ignore(): void {}

const KEY_PREFIX = Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("");
let lastKey = 0;

/** An idempotency key that is unique across processes. */
export function newKey(): string {
  return `${KEY_PREFIX}-${++lastKey}`;
}
