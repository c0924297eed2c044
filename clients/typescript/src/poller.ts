// Long-polls the gateway for as many turns or replies as there are free slots.

import { soon } from "./batcher.js";
import { ignore, newKey } from "./connection.js";
import { MAX_BATCH_SIZE } from "./limits.js";
import { sleep } from "./link.js";

/** A worker or a bridge that is running. */
export interface Running {
  /** Takes no more, and resolves once what it has is done. */
  stop(): Promise<void>;
  /** Resolves once it has stopped. It rejects if it cannot go on, as when its token is revoked. */
  readonly done: Promise<void>;
}

/** The result of one take. `confirmedAt` is when the leases of its items were last known to hold. */
export interface Taken<T> {
  items: T[];
  confirmedAt: number;
}

/** Adds `delta` to the number of free slots. */
export type AdjustSlots = (delta: number) => void;

/** A worker or a bridge, as its poller sees it. */
export interface Consumer<T> {
  take(limit: number, idempotencyKey: string): Promise<Taken<T>>;
  withdraw(idempotencyKey: string): Promise<unknown>;
  /** Each item begins with one slot, and returns it through `adjustSlots`. */
  handle(item: T, confirmedAt: number, adjustSlots: AdjustSlots): Promise<void>;
  /** For an item that arrived after the stop. */
  decline(item: T, confirmedAt: number): Promise<void>;
  /** Called once no take or item is left. */
  close(): void;
}

/** After this, the gateway is taken to be unreachable, and `stop` no longer waits for pending takes. */
const WITHDRAW_TIMEOUT_MS = 5000;
const WITHDRAW_INTERVAL_MS = 50;

export class Poller<T> implements Running {
  #completion = Promise.withResolvers<void>();
  readonly done = this.#completion.promise;
  /** Negative when handlers that had returned their slots have resumed. */
  #freeSlots: number;
  #pendingTakeKeys = new Set<string>();
  #activeItemCount = 0;
  #isPollScheduled = false;
  #isStopping = false;
  #hasWithdrawTimedOut = false;
  #failure?: unknown;

  constructor(
    private readonly consumer: Consumer<T>,
    concurrency: number,
  ) {
    this.#freeSlots = concurrency;
    this.#adjustSlots(0);
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    const deadline = performance.now() + WITHDRAW_TIMEOUT_MS;
    // A take that is waiting to be sent again can miss a withdrawal.
    while (this.#pendingTakeKeys.size > 0 && performance.now() < deadline) {
      this.#withdrawTakes();
      await sleep(WITHDRAW_INTERVAL_MS);
    }
    this.#hasWithdrawTimedOut = this.#pendingTakeKeys.size > 0;
    this.#completeIfIdle();
    await this.done.catch(ignore);
  }

  #withdrawTakes(): void {
    this.#pendingTakeKeys.forEach((key) => void this.consumer.withdraw(key).catch(ignore));
  }

  #adjustSlots: AdjustSlots = (delta) => {
    this.#freeSlots += delta;
    if (delta < 0 && this.#freeSlots < 0) this.#withdrawTakes();
    if (this.#isPollScheduled || this.#freeSlots <= 0) return;
    this.#isPollScheduled = true;
    soon(() => {
      this.#isPollScheduled = false;
      while (this.#freeSlots > 0 && !this.#isStopping) void this.#takeItems(Math.min(this.#freeSlots, MAX_BATCH_SIZE));
    });
  };

  async #takeItems(limit: number): Promise<void> {
    const key = newKey();
    this.#freeSlots -= limit;
    this.#pendingTakeKeys.add(key);
    let taken: Taken<T> = { items: [], confirmedAt: -Infinity };
    try {
      taken = await this.consumer.take(limit, key);
    } catch (error) {
      if (!this.#isStopping) this.#failure = error;
      void this.stop();
    }
    const { items, confirmedAt } = taken;
    this.#pendingTakeKeys.delete(key);
    this.#activeItemCount += items.length;
    for (const item of items) {
      const handled = this.#isStopping
        ? this.consumer.decline(item, confirmedAt)
        : this.consumer.handle(item, confirmedAt, this.#adjustSlots);
      handled.then(this.#onItemDone, this.#onItemDone);
    }
    this.#adjustSlots(limit - items.length);
    this.#completeIfIdle();
  }

  #onItemDone = (): void => {
    this.#activeItemCount--;
    this.#completeIfIdle();
  };

  #completeIfIdle(): void {
    if (!this.#isStopping || this.#activeItemCount > 0) return;
    if (this.#pendingTakeKeys.size === 0) this.consumer.close();
    else if (!this.#hasWithdrawTimedOut) return;
    if (this.#failure) this.#completion.reject(this.#failure);
    else this.#completion.resolve();
  }
}
