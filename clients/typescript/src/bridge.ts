// Runs a handler for each reply, and reports whether it was delivered.

import { Batcher } from "./batcher.js";
import { type Connection, ignore, NO_RETRY, RETRY_FOREVER } from "./connection.js";
import { among, describe, GiveUp, LeaseExpired, QueueError, RetryAfter, toRetryAfterMs } from "./errors.js";
import { LeaseKeeper, type StopCause } from "./leases.js";
import type { AdjustSlots, Consumer, Taken } from "./poller.js";
import type { Reply, ReplyAttempt } from "./wire.js";

/** `signal` is aborted before another bridge can get the reply: when the attempt times out, or its lease can end. */
export type ReplyHandler = (reply: Reply, attempt: { signal: AbortSignal }) => unknown;

/** One call of the handler. */
class Attempt {
  /** Settles with the handler, or rejects when it is stopped, since it may ignore its signal. */
  readonly completion = Promise.withResolvers<unknown>();
  stopCause?: StopCause;
  #controller?: AbortController;

  constructor(
    readonly id: ReplyAttempt,
    readonly deadline: number,
  ) {}

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  stop(cause: StopCause, error: Error): void {
    this.stopCause = cause;
    this.completion.reject(error);
    (this.#controller ??= new AbortController()).abort(error);
  }
}

export class Bridge implements Consumer<Reply> {
  #leases: LeaseKeeper<Attempt>;
  #acks: Batcher<number, void>;
  /** The replies that have been posted, and whose acknowledgement is pending. */
  #postedIds = new Set<number>();

  constructor(
    private readonly connection: Connection,
    private readonly channel: string | undefined,
    private readonly handler: ReplyHandler,
    private readonly onError: (error: unknown) => void,
  ) {
    this.#acks = new Batcher(connection, "replies.ack", "ids", Infinity);
    this.#leases = new LeaseKeeper(connection, {
      method: "replies.renew",
      member: "replies",
      endsOnCloseFrame: true,
      getId: (attempt) => attempt.id,
      getDeadline: (attempt) => attempt.deadline,
      stopHandler: (attempt, cause) => attempt.stop(cause, this.#createStopError(attempt, cause)),
    });
  }

  async take(limit: number, idempotencyKey: string): Promise<Taken<Reply>> {
    const params = { channel: this.channel, limit, idempotencyKey, timeoutMs: this.connection.timeouts.maxWaitMs };
    const { result, confirmedAt } = await this.connection.callForLeases("replies.take", params, RETRY_FOREVER);
    return { items: result.replies, confirmedAt };
  }

  withdraw(idempotencyKey: string): Promise<unknown> {
    return this.connection.call("replies.withdraw", { idempotencyKey }, NO_RETRY);
  }

  /** Posts it, since returning it would count as a failed attempt. */
  decline(reply: Reply, confirmedAt: number): Promise<void> {
    return this.handle(reply, confirmedAt, ignore);
  }

  async handle(reply: Reply, confirmedAt: number, adjustSlots: AdjustSlots): Promise<void> {
    // After an outage longer than the lease, a reply can arrive again before its acknowledgement has been sent.
    if (this.#postedIds.has(reply.id)) return adjustSlots(1);
    const id = { id: reply.id, attempt: reply.attempt };
    while (!this.#leases.isRecent(confirmedAt)) {
      const renewedAt = await this.#leases.confirm(id);
      if (renewedAt === null) return adjustSlots(1);
      confirmedAt = renewedAt;
    }
    const attempt = new Attempt(id, confirmedAt + this.connection.timeouts.replyAttemptMs);
    this.#leases.add(attempt, confirmedAt);
    const context = {
      get signal() {
        return attempt.signal;
      },
    };
    let report: Promise<unknown>;
    try {
      Promise.resolve(this.handler(reply, context)).then((result) => {
        // A handler that ignored its signal has posted the reply all the same.
        if (attempt.stopCause) void this.#acknowledgeReply(reply.id);
        attempt.completion.resolve(result);
      }, attempt.completion.reject);
      await attempt.completion.promise;
      report = this.#acknowledgeReply(reply.id);
    } catch (error) {
      report = this.#reportFailure(attempt, error);
    }
    this.#leases.remove(attempt);
    adjustSlots(1);
    await report;
  }

  close(): void {
    this.#leases.close();
  }

  #createStopError({ id: { id } }: Attempt, cause: StopCause): Error {
    const { leaseMs, replyAttemptMs } = this.connection.timeouts;
    if (cause === "expired") return new LeaseExpired(`reply ${id}`, leaseMs);
    if (cause === "ended") return new QueueError(`the lease of reply ${id} has ended`, "lease_lost");
    return new QueueError(`reply ${id} was not posted within ${replyAttemptMs} ms`, "timeout");
  }

  async #acknowledgeReply(id: number): Promise<void> {
    this.#postedIds.add(id);
    await this.#acks.add(id).catch(ignore);
    this.#postedIds.delete(id);
  }

  async #reportFailure({ id, stopCause }: Attempt, error: unknown): Promise<void> {
    if (stopCause === "ended") return;
    const [limit, permanent] = [among(error, RetryAfter), Boolean(among(error, GiveUp))];
    if (!limit && !permanent) this.onError(error);
    const params = { ...id, permanent, retryAfterMs: limit && toRetryAfterMs(limit), error: describe(error) };
    // It names its attempt, so a repeat changes nothing.
    await this.connection.call("replies.fail", params, { ...RETRY_FOREVER, isSafeToRepeat: true }).catch(ignore);
  }
}
