// Detects a socket that is open but no longer carries responses.

export const DEFAULT_HEARTBEAT_MS = 3000;
const MIN_SILENT_TICKS = 2;
const MAX_SILENT_TICKS = 16;

/** It counts ticks rather than time, so a blocked event loop is not mistaken for a silent gateway. */
export class Heartbeat {
  #intervalMs = DEFAULT_HEARTBEAT_MS;
  #probesEveryTick = false;
  #timer?: ReturnType<typeof setInterval>;
  #hasProbed = false;
  /** Whole intervals without a message. It is -1 during an interval that has had one. */
  #silentTicks = 0;
  /** Doubles after each timeout, in case a large message is on a slow connection. A timely response resets it. */
  #silentTickLimit = MIN_SILENT_TICKS;

  constructor(
    private readonly sendProbe: () => void,
    private readonly onTimeout: () => void,
  ) {}

  /** Without `probesEveryTick`, it probes only after a silent interval. */
  configure(intervalMs: number, probesEveryTick: boolean): void {
    this.#probesEveryTick = probesEveryTick;
    if (intervalMs === this.#intervalMs) return;
    this.#intervalMs = intervalMs;
    if (this.#timer) this.start();
  }

  start(): void {
    this.stop();
    this.#silentTicks = 0;
    this.#hasProbed = false;
    this.#timer = setInterval(() => this.#tick(), this.#intervalMs);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  recordMessage(): void {
    if (this.#hasProbed && this.#silentTicks < MIN_SILENT_TICKS) this.#silentTickLimit = MIN_SILENT_TICKS;
    this.#hasProbed = false;
    this.#silentTicks = -1;
  }

  #tick(): void {
    if (++this.#silentTicks >= this.#silentTickLimit) {
      this.#silentTickLimit = Math.min(2 * this.#silentTickLimit, MAX_SILENT_TICKS);
      this.stop();
      this.onTimeout();
    } else if (this.#probesEveryTick || this.#silentTicks === 1) {
      this.#hasProbed = true;
      this.sendProbe();
    }
  }
}
