import type { Connection } from "./connection.js";
import { NoAnswer } from "./errors.js";
import type * as wire from "./wire.js";

/** A message that the gateway has stored. */
export class Receipt {
  readonly runId: string;
  /** Where it stood then. `duplicate` means that its id had come before, and the rest is about the first one. */
  readonly status: wire.SendStatus;

  /** @internal */
  constructor(
    private readonly connection: Connection,
    private readonly message: wire.NewMessage,
    /** All that the gateway said, such as what it waits for. */
    readonly details: wire.Sent,
  ) {
    this.runId = details.runId;
    this.status = details.status;
  }

  /** Waits for its end, through restarts of the gateway. */
  async outcome({ signal }: { signal?: AbortSignal } = {}): Promise<wire.Outcome> {
    for (;;) {
      const params = { ...this.#name(), timeoutMs: this.connection.timeouts.maxWaitMs };
      const outcome = await this.connection.call("chat.wait", params, { signal });
      if (outcome.status !== "timeout" && outcome.status !== "deferred") return outcome;
    }
  }

  /** Waits for its answer, which is empty if the agent said nothing. If there is none, it throws `NoAnswer`. */
  async reply(options: { signal?: AbortSignal } = {}): Promise<string> {
    const outcome = await this.outcome(options);
    if (outcome.status !== "completed" && outcome.status !== "command") throw new NoAnswer(outcome);
    return outcome.reply ?? "";
  }

  /** Drops it if it waits, or aborts the run that it started. */
  cancel(): Promise<wire.Stopped> {
    return this.connection.call("chat.abort", this.#name());
  }

  #name(): wire.OneMessage {
    return { sessionKey: this.message.sessionKey, runId: this.runId, owner: this.message.owner };
  }
}
