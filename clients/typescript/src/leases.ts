// Renews the leases of one worker or bridge, and stops each handler before its lease can end.
//
// The gateway may notice a lost socket at any time after the last call that it received. So a lease is certain only
// until `leaseMs` after a confirmed call was sent, whatever becomes of later connection attempts.

import { type Connection, ignore, type LeaseObserver, NO_RETRY, RETRY_DELAY_MS, RETRY_FOREVER } from "./connection.js";
import { fromWire, NotFound, Unavailable } from "./errors.js";
import { MAX_BATCH_SIZE } from "./limits.js";
import { sleep } from "./link.js";
import type * as wire from "./wire.js";

/**
 * `expired`: no renewal was confirmed in time, although the gateway may still hold the lease.
 * `ended`: the gateway no longer holds it, or this client is giving it up.
 * `timeout`: the holder's own deadline has come.
 */
export type StopCause = "expired" | "ended" | "timeout";

/** What differs between the leases of turns and those of replies. */
export interface LeaseKind<Holder> {
  method: "worker.renew" | "replies.renew";
  /** The method's parameter that lists the leases. */
  member: "turns" | "replies";
  endsOnCloseFrame: boolean;
  getId(holder: Holder): LeaseId;
  /** A time that no renewal extends. */
  getDeadline?(holder: Holder): number;
  stopHandler(holder: Holder, cause: StopCause): void;
}

type LeaseId = string | wire.ReplyAttempt;
type Renewal = { result?: { aborted?: boolean }; error?: wire.RpcError };

const RENEWALS_PER_LEASE = 10;
const MAX_RENEWAL_INTERVAL_MS = 3000;
/** A handler is stopped this long before its lease can end, to allow for a late timer and for its cleanup. */
const STOP_MARGIN_FRACTION = 0.1;
const MAX_STOP_MARGIN_MS = 1000;

/** One timer and one batched call serve all of its leases. */
export class LeaseKeeper<Holder> implements LeaseObserver {
  /** When each holder's handler must stop, unless a renewal is confirmed first. */
  #stopTimes = new Map<Holder, number>();
  #timer?: ReturnType<typeof setTimeout>;
  #nextRenewalAt = 0;

  constructor(
    private readonly connection: Connection,
    private readonly kind: LeaseKind<Holder>,
  ) {
    connection.addLeaseObserver(this);
  }

  /** Whether a handler may start without `confirm`. After `abortGraceMs`, an aborted turn ends even within its lease. */
  isRecent(confirmedAt: number): boolean {
    const { leaseMs, abortGraceMs } = this.connection.timeouts;
    return performance.now() - confirmedAt < Math.min(leaseMs, abortGraceMs) / 2 && !this.connection.isEnded;
  }

  /** Renews one lease that has no handler yet. Resolves to its new `confirmedAt`, or to null if none should start. */
  async confirm(id: LeaseId): Promise<number | null> {
    try {
      for (;;) {
        const { renewals, confirmedAt } = await this.#callRenew([id], RETRY_FOREVER);
        const [{ result, error }] = renewals;
        if (!error) return result?.aborted ? null : confirmedAt;
        if (!(fromWire(error) instanceof Unavailable)) return null;
        await sleep(RETRY_DELAY_MS);
      }
    } catch {
      return null;
    }
  }

  /** `confirmedAt` must be recent, so that the next check comes before the holder's stop time. */
  add(holder: Holder, confirmedAt: number): void {
    this.#stopTimes.set(holder, this.#computeStopTime(confirmedAt));
    if (this.#timer) return;
    this.#nextRenewalAt = performance.now() + this.#renewalIntervalMs;
    this.#timer = setTimeout(this.#checkLeases, this.#renewalIntervalMs);
  }

  remove(holder: Holder): void {
    this.#stopTimes.delete(holder);
  }

  close(): void {
    clearTimeout(this.#timer);
    this.connection.removeLeaseObserver(this);
  }

  onRenewalDue(): void {
    this.#nextRenewalAt = 0;
    this.#checkLeases();
  }

  onLeaderLoading(dialedAt: number): void {
    // A lease that is overdue may have ended under the previous leader.
    this.#stopOverdueHandlers();
    for (const holder of this.#stopTimes.keys()) this.#stopTimes.set(holder, this.#computeStopTime(dialedAt));
  }

  onBeforeCloseFrame(): void {
    if (this.kind.endsOnCloseFrame) this.onEnd();
  }

  onEnd(): void {
    for (const holder of this.#stopTimes.keys()) this.#stopHandler(holder, "ended");
    this.#checkLeases();
  }

  get #renewalIntervalMs(): number {
    return Math.min(this.connection.timeouts.leaseMs / RENEWALS_PER_LEASE, MAX_RENEWAL_INTERVAL_MS);
  }

  get #stopMarginMs(): number {
    return Math.min(this.connection.timeouts.leaseMs * STOP_MARGIN_FRACTION, MAX_STOP_MARGIN_MS);
  }

  #computeStopTime(confirmedAt: number): number {
    return confirmedAt + this.connection.timeouts.leaseMs - this.#stopMarginMs;
  }

  #checkLeases = (): void => {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const nextStopAt = this.#stopOverdueHandlers();
    if (this.#stopTimes.size === 0) return;
    if (performance.now() >= this.#nextRenewalAt) {
      this.#nextRenewalAt = performance.now() + this.#renewalIntervalMs;
      const holders = this.connection.isOpen ? [...this.#stopTimes.keys()] : [];
      while (holders.length > 0) this.#renewBatch(holders.splice(-MAX_BATCH_SIZE)).catch(ignore);
    }
    const delayMs = Math.min(this.#nextRenewalAt, nextStopAt) - performance.now();
    this.#timer = setTimeout(this.#checkLeases, Math.max(Math.ceil(delayMs), 0));
  };

  /** Returns the earliest stop time of the handlers that remain. */
  #stopOverdueHandlers(): number {
    const [now, marginMs] = [performance.now(), this.#stopMarginMs];
    let nextStopAt = Infinity;
    for (const [holder, stopAt] of this.#stopTimes) {
      const timeoutAt = (this.kind.getDeadline?.(holder) ?? Infinity) - marginMs;
      if (now >= stopAt) this.#stopHandler(holder, "expired");
      else if (now >= timeoutAt) this.#stopHandler(holder, "timeout");
      else nextStopAt = Math.min(nextStopAt, stopAt, timeoutAt);
    }
    return nextStopAt;
  }

  #stopHandler(holder: Holder, cause: StopCause): void {
    this.#stopTimes.delete(holder);
    this.kind.stopHandler(holder, cause);
  }

  async #renewBatch(holders: Holder[]): Promise<void> {
    const { renewals, confirmedAt } = await this.#callRenew(holders.map(this.kind.getId), NO_RETRY);
    const stopAt = this.#computeStopTime(confirmedAt);
    holders.forEach((holder, index) => {
      if (!this.#stopTimes.has(holder)) return;
      const { error } = renewals[index];
      if (!error) this.#stopTimes.set(holder, stopAt);
      else if (fromWire(error) instanceof NotFound) this.#stopHandler(holder, "ended");
    });
  }

  async #callRenew(ids: LeaseId[], options: typeof NO_RETRY): Promise<{ renewals: Renewal[]; confirmedAt: number }> {
    const params = { [this.kind.member]: ids } as unknown as wire.RenewTurns | wire.RenewReplies;
    const { result, confirmedAt } = await this.connection.callForLeases(this.kind.method, params, options);
    return { renewals: result.results, confirmedAt };
  }
}
