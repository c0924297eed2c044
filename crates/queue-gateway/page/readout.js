// Names each thing that the queue does, the newest first.

/** @import {Event, Reply} from "./libraries.js" */
import { html, repeat } from "./libraries.js";

/** @typedef {{at: number, kind: string, label: string, sessionKey: string | null, text: string}} Line */

const LINES = 100;

export class Readout {
  /** @type {Line[]} */
  #lines = [];

  /**
   * @param {Event} event
   * @param {number} now the gateway's time
   */
  add({ t, action, detail, label, sessionKey, text }, now) {
    const kind = detail === "failed" ? "failure" : action;
    if (action !== "doing") this.#push({ at: Date.now() - Math.max(0, now - t), kind, label, sessionKey, text });
  }

  /** @param {Reply} reply */
  addFailure({ sessionKey, run, error }) {
    this.#push({
      at: Date.now(),
      kind: "failure",
      label: "cause",
      sessionKey,
      text: `run ${run}: ${error?.slice(0, 2000)}`,
    });
  }

  view() {
    const line = (/** @type {Line} */ { at, kind, label, sessionKey, text }) =>
      html`<li>
        <time class="faint">${new Date(at).toTimeString().slice(0, 8)}</time> <b class=${kind}>${label}</b>
        <bdi class="faint">${sessionKey?.slice(0, 80)}</bdi> <bdi>${text}</bdi>
      </li>`;
    return html`
      <section id="log" class="card">
        <h2>Readout</h2>
        <ol id="readout" tabindex="0" aria-label="Actions, the newest first">
          ${repeat(this.#lines.slice(-LINES).reverse(), (line) => line, line)}
          ${this.#lines.length ? "" : html`<li class="faint">Nothing has happened since this page was opened.</li>`}
        </ol>
      </section>
    `;
  }

  /** @param {Line} line */
  #push(line) {
    if (this.#lines.push(line) > 2 * LINES) this.#lines.splice(0, LINES);
  }
}
