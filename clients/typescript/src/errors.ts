import type { Outcome, RpcError, Scope } from "./wire.js";

/** A call failed. */
export class QueueError extends Error {
  constructor(
    message: string,
    /** A stable word, such as `full`, `limit` or `too_late`. */
    readonly reason: string,
    /** It may have taken effect all the same. Send a message again only with the same id. */
    readonly inDoubt = false,
  ) {
    super(message);
    this.name = new.target.name;
  }
}

/** The token is not valid, or may not do that. */
export class Denied extends QueueError {}

/** There is no such message, turn or reply, or no longer. */
export class NotFound extends QueueError {}

/** The queue did not let it in, or not any more. */
export class Refused extends QueueError {}

/** The gateway could not be reached, or could not store, for as long as the client was willing to wait. */
export class Unavailable extends QueueError {}

/** A message ended without an answer: it failed, or was aborted, dropped or interrupted. */
export class NoAnswer extends QueueError {
  constructor(readonly outcome: Outcome) {
    const cause = outcome.error ?? outcome.reason;
    super(`the message ended as ${outcome.status}${cause ? `: ${cause}` : ""}`, outcome.reason ?? outcome.status);
  }
}

/** A turn has been asked to end, or is no longer this worker's. Let it go through your handler. */
export class Aborted extends QueueError {
  constructor(reason: string) {
    super(`the turn was aborted: ${reason}`, reason);
  }
}

/** Reported to `onError` when a handler is stopped because its lease could not be renewed. */
export class LeaseExpired extends QueueError {
  constructor(subject: string, leaseMs: number) {
    super(`the handler of ${subject} was stopped: its lease of ${leaseMs} ms was not renewed in time`, "lease_lost");
  }
}

/** Throw it from a handler after a rate limit or an outage, to be tried again in `ms`. */
export class RetryAfter extends Error {
  constructor(
    readonly ms: number,
    message = "a rate limit was reached",
    readonly options: {
      /** For a turn: what pauses. Default: its session. */
      scope?: Scope;
      /** For a turn: it can go on from where it was, so try it again even after a tool. */
      resumable?: boolean;
    } = {},
  ) {
    super(message);
  }
}

/** Throw it from a bridge's handler for a reply that can never be posted. That is then listed as undelivered. */
export class GiveUp extends Error {}

const PASSING = new Set(["unavailable", "shutdown", "store", "busy"]);
const BY_CODE: Record<number, typeof QueueError> = { [-32001]: Denied, [-32002]: NotFound, [-32003]: Refused };

export function fromWire({ code, message, data }: RpcError): QueueError {
  const Kind = PASSING.has(data.reason) ? Unavailable : (BY_CODE[code] ?? QueueError);
  return new Kind(message, data.reason, data.inDoubt);
}

/** The same error, for a call that may have taken effect. */
export function inDoubt(error: QueueError): QueueError {
  return new (error.constructor as typeof QueueError)(error.message, error.reason, true);
}

/** Frameworks wrap what a tool or a model throws, so this looks at the causes too. */
export function among<T>(error: unknown, Kind: new (...args: never[]) => T): T | undefined {
  for (let depth = 0; error instanceof Error && depth < 10; depth++, error = error.cause) {
    if (error instanceof Kind) return error;
  }
}

export function toRetryAfterMs({ ms }: RetryAfter): number {
  return Math.max(Math.ceil(ms), 0);
}

/** Short enough for any call. */
export function describe(error: unknown): string {
  try {
    return String(error).slice(0, 2000);
  } catch {
    return "a thrown value that cannot be converted to a string";
  }
}
