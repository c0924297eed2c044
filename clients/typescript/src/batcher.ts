// Has the calls of one moment share a request. One request is out at a time, so they keep their order.

import { type Connection, RETRY_DELAY_MS } from "./connection.js";
import { fromWire, inDoubt, QueueError, Unavailable } from "./errors.js";
import { checkSize, MAX_BATCH_SIZE, MAX_PARAMS_BYTES } from "./limits.js";
import { sleep } from "./link.js";
import type { RpcError } from "./wire.js";

interface Entry<Out> {
  json: string;
  failingSince?: number;
  mayHaveActed?: boolean;
  resolve(result: Out): void;
  reject(error: unknown): void;
}

type Each<Out> = { result: Out } | { error: RpcError };

/** After the promises that are settling now, so that their callers join in. */
export const soon: (action: () => void) => unknown = globalThis.setImmediate ?? queueMicrotask.bind(globalThis);

function fail<Out>(entry: Entry<Out>, error: QueueError): void {
  entry.reject(entry.mayHaveActed ? inDoubt(error) : error);
}

export class Batcher<In, Out> {
  #waiting: Entry<Out>[] = [];
  #isBusy = false;

  /** Each entry must be safe to repeat. */
  constructor(
    private readonly connection: Connection,
    private readonly method: "chat.sendMany" | "worker.finishMany" | "replies.ack",
    private readonly member: string,
    private readonly retryTimeoutMs: number,
  ) {}

  add(item: In): Promise<Out> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ json: checkSize(JSON.stringify(item)), resolve, reject });
      if (this.#isBusy) return;
      this.#isBusy = true;
      soon(() => void this.#flush());
    });
  }

  async #flush(): Promise<void> {
    while (this.#waiting.length > 0) {
      await this.#send(this.#nextBatch());
      await new Promise<void>(soon);
    }
    this.#isBusy = false;
  }

  #nextBatch(): Entry<Out>[] {
    let [count, bytes] = [0, 0];
    while (count < Math.min(this.#waiting.length, MAX_BATCH_SIZE)) {
      // A UTF-16 unit takes three bytes at most.
      bytes += 3 * this.#waiting[count].json.length + 1;
      if (bytes > MAX_PARAMS_BYTES && count > 0) break;
      count++;
    }
    return this.#waiting.splice(0, count);
  }

  async #send(batch: Entry<Out>[]): Promise<void> {
    const params = `{"${this.member}":[${batch.map((entry) => entry.json).join()}]}`;
    let results: Each<Out>[] | undefined;
    try {
      const options = { isSafeToRepeat: true, retryTimeoutMs: this.retryTimeoutMs };
      ({ results } = (await this.connection.callWithJson(this.method, params, options)) as { results?: Each<Out>[] });
    } catch (error) {
      return this.#recover(batch, error as QueueError);
    }
    const again = batch.filter((entry, index) => !this.#settle(entry, results?.[index]));
    if (again.length === 0) return;
    this.#waiting.unshift(...again);
    await sleep(RETRY_DELAY_MS);
  }

  /** False if it is to be sent again. */
  #settle(entry: Entry<Out>, answer?: Each<Out>): boolean {
    if (answer && "error" in answer) {
      const error = fromWire(answer.error);
      entry.failingSince ??= performance.now();
      entry.mayHaveActed ||= error.inDoubt;
      if (error instanceof Unavailable && performance.now() - entry.failingSince < this.retryTimeoutMs) return false;
      fail(entry, error);
    } else {
      entry.resolve(answer?.result as Out);
    }
    return true;
  }

  async #recover(batch: Entry<Out>[], error: QueueError): Promise<void> {
    if (error.reason === "invalid_params" && batch.length > 1) {
      // One malformed entry must not fail its neighbours.
      for (const entry of batch) await this.#send([entry]);
      return;
    }
    // Those behind have waited as long.
    const behind = error instanceof Unavailable ? this.#waiting.splice(0) : [];
    batch.forEach((entry) => fail(entry, error));
    behind.forEach((entry) => fail(entry, new Unavailable(error.message, error.reason)));
  }
}
