// Runs a handler for each turn, and reports how it ended.

import { Batcher } from "./batcher.js";
import { type Connection, ignore, NO_RETRY, RETRY_FOREVER } from "./connection.js";
import { Aborted, among, describe, LeaseExpired, NotFound, RetryAfter, toRetryAfterMs } from "./errors.js";
import { LeaseKeeper, type StopCause } from "./leases.js";
import type { AdjustSlots, Consumer, Taken } from "./poller.js";
import { Turn } from "./turn.js";
import type * as wire from "./wire.js";

/** The answer, maybe with any JSON beside it, or nothing to say nothing. */
export type Answer = string | { text?: string; data?: unknown } | null | undefined | void;
export type TurnHandler = (turn: Turn) => Answer | PromiseLike<Answer>;

type Ending = Omit<wire.Finish, "turn">;

/** A turn that ends within this time costs no `worker.watch` call. */
const WATCH_DELAY_MS = 50;

export class Worker implements Consumer<wire.Turn> {
  #leases: LeaseKeeper<Turn>;
  #finishes: Batcher<wire.Finish, wire.Finished>;
  #unwatchedTurns = new Set<Turn>();
  #watchTimer?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly connection: Connection,
    private readonly agent: string | undefined,
    private readonly handler: TurnHandler,
    private readonly onError: (error: unknown) => void,
  ) {
    this.#finishes = new Batcher(connection, "worker.finishMany", "turns", Infinity);
    this.#leases = new LeaseKeeper(connection, {
      method: "worker.renew",
      member: "turns",
      endsOnCloseFrame: false,
      getId: (turn) => turn.details.turn,
      stopHandler: (turn, cause) => this.#stopHandler(turn, cause),
    });
  }

  async take(limit: number, idempotencyKey: string): Promise<Taken<wire.Turn>> {
    const params = { agent: this.agent, limit, idempotencyKey, timeoutMs: this.connection.timeouts.maxWaitMs };
    const { result, confirmedAt } = await this.connection.callForLeases("worker.takeMany", params, RETRY_FOREVER);
    return { items: result.turns, confirmedAt };
  }

  withdraw(idempotencyKey: string): Promise<unknown> {
    return this.connection.call("worker.withdraw", { idempotencyKey }, NO_RETRY);
  }

  async decline({ turn }: wire.Turn): Promise<void> {
    await this.connection.call("worker.release", { turn }, RETRY_FOREVER).catch(ignore);
  }

  async handle(details: wire.Turn, confirmedAt: number, adjustSlots: AdjustSlots): Promise<void> {
    // Checked for each turn, since the previous turn's handler may have blocked the event loop.
    while (!this.#leases.isRecent(confirmedAt)) {
      const renewedAt = await this.#leases.confirm(details.turn);
      if (renewedAt === null) return this.decline(details).then(() => adjustSlots(1));
      confirmedAt = renewedAt;
    }
    const turn = new Turn(this.connection, details, adjustSlots);
    this.#leases.add(turn, confirmedAt);
    this.#unwatchedTurns.add(turn);
    this.#watchTimer ??= setTimeout(this.#watchTurns, WATCH_DELAY_MS);
    let ending: Ending;
    try {
      ending = encodeAnswer(await this.handler(turn));
    } catch (error) {
      // An aborted turn reports an error too: a gateway that crashed before it stored the abort sees no answer.
      ending = turn.isAborted ? { error: describe(error) } : encodeFailure(error);
      if (!turn.isAborted && !among(error, RetryAfter) && !among(error, Aborted)) this.onError(error);
    }
    this.#leases.remove(turn);
    this.#unwatchedTurns.delete(turn);
    const unread = await turn.finalize();
    if (!turn.isLeaseLost) {
      await this.#finishTurn({ turn: details.turn, unread }, ending);
    } else if (turn.leaseFailure) {
      await this.#finishes.add({ turn: details.turn, unread, error: describe(turn.leaseFailure) }).catch(ignore);
    }
  }

  close(): void {
    this.#leases.close();
  }

  /**
   * The turn is never named on a later socket, so the gateway interrupts it, and its messages can be retried.
   * A socket that is still open would hold it indefinitely, so in that case it is failed.
   */
  #stopHandler(turn: Turn, cause: StopCause): void {
    if (cause !== "expired") return turn.loseLease();
    const error = new LeaseExpired(`a turn of ${JSON.stringify(turn.session)}`, this.connection.timeouts.leaseMs);
    turn.loseLease(this.connection.isOpen ? error : undefined);
    this.onError(error);
  }

  async #finishTurn(turn: wire.Finish, ending: Ending, isLastTry = false): Promise<void> {
    try {
      await this.#finishes.add({ ...turn, ...ending });
    } catch (error) {
      if (this.connection.isEnded) return;
      this.onError(error);
      // An answer that cannot be sent fails the turn, which would otherwise stay active.
      if (!isLastTry && !(error instanceof NotFound)) await this.#finishTurn(turn, { error: describe(error) }, true);
    }
  }

  #watchTurns = (): void => {
    this.#watchTimer = undefined;
    this.#unwatchedTurns.forEach((turn) => void turn.watch());
    this.#unwatchedTurns.clear();
  };
}

function encodeAnswer(answer: Answer): Ending {
  if (answer === undefined || answer === null) return {};
  if (typeof answer === "string") return { reply: answer };
  if (typeof answer === "object" && ("text" in answer || "data" in answer))
    return { reply: answer.text, data: answer.data };
  throw new TypeError("a handler must return a string, { text, data } or nothing");
}

function encodeFailure(error: unknown): Ending {
  const limit = among(error, RetryAfter);
  return { error: describe(error), ...(limit && { retryAfterMs: toRetryAfterMs(limit), ...limit.options }) };
}
