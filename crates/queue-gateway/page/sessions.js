// The list of sessions. Only the rows in sight exist, with their words in the page and their past on a canvas.

/** @import {App} from "./app.js" */
/** @import {Track} from "./history.js" */
import { html, nothing, repeat } from "./libraries.js";
import { AXIS, LEGEND, Painter, ROW } from "./tracks.js";
import { duration, name } from "./ui.js";

/** A run that has been silent for this many milliseconds moves its session to the top. */
const NOTABLY_SILENT = 5000;

/** @type {Record<string, number | undefined>} */
const MOVES = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

export class Sessions {
  /** @type {Track[]} */
  #rows = [];
  #filter = "";
  #painter = new Painter();
  #app;
  /** @type {string[]} the sessions that are on top, and until when the pointer keeps them so */
  #silent = [];
  #heldUntil = 0;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    addEventListener("resize", () => app.update());
    this.#animate();
  }

  view() {
    const app = this.#app;
    this.#arrange();
    const { first, tracks } = this.#inSight();
    app.inSight = tracks.map(({ key }) => key);
    const filter = (/** @type {InputEvent} */ { target }) => {
      this.#filter = /** @type {HTMLInputElement} */ (target).value;
      app.refresh();
    };
    const chosen = this.#rows.findIndex(({ key }) => key === app.chosen.key);
    return html`
      <input
        id="filter"
        type="search"
        placeholder="Session or owner"
        aria-label="Filter sessions"
        .value=${this.#filter}
        @input=${filter}
      />
      <div
        id="scroller"
        role="listbox"
        aria-label="Sessions"
        aria-activedescendant="row-${chosen}"
        tabindex="0"
        @scroll=${() => app.update()}
        @pointermove=${() => (this.#heldUntil = performance.now() + 2000)}
        @keydown=${(/** @type {KeyboardEvent} */ event) => this.#move(event)}
      >
        <div id="spacer" .style=${`height: ${AXIS + this.#rows.length * ROW}px`}>
          <canvas id="tracks"></canvas>
          ${repeat(
            tracks,
            ({ key }) => key,
            (track, index) => this.#row(track, first + index),
          )}
        </div>
      </div>
      <ul id="legend" aria-label="Legend">
        ${LEGEND.map(([kind, sign, text]) => html`<li><b class=${kind}>${sign}</b> ${text}</li>`)}
      </ul>
    `;
  }

  #arrange() {
    const { history, runs, chosen } = this.#app;
    if (performance.now() > this.#heldUntil) {
      this.#silent = runs
        .filter(({ silentMs }) => silentMs >= NOTABLY_SILENT)
        .map(({ sessionKey }) => sessionKey ?? "");
    }
    const wanted = this.#filter.trim().toLowerCase();
    const isWanted = (/** @type {Track} */ { key, owner }) =>
      !(key === chosen.key && chosen.error) && (!wanted || `${key}\n${owner ?? ""}`.toLowerCase().includes(wanted));
    const onTop = this.#silent.flatMap((key) => history.tracks.get(key) ?? []);
    this.#rows = [...new Set([...onTop, ...history.tracks.values()])].filter(isWanted);
  }

  #inSight() {
    const { scrollTop = 0, clientHeight = innerHeight } = document.getElementById("scroller") ?? {};
    const count = Math.ceil(clientHeight / ROW) + 1;
    // The list may just have become shorter.
    const first = Math.max(0, Math.min(Math.floor(scrollTop / ROW), this.#rows.length - count));
    return { first, tracks: this.#rows.slice(first, first + count) };
  }

  /**
   * @param {Track} track
   * @param {number} index
   */
  #row({ key, owner, live }, index) {
    const run = live?.active.at(-1);
    const waiting = live?.waiting[0];
    const silence = run && run.silentMs >= NOTABLY_SILENT ? `, silent for ${duration(run.silentMs)}` : "";
    const line = waiting && `${live.waiting.length + live.unlisted} waiting for ${waiting.waitsFor}`;
    return html`
      <div
        id="row-${index}"
        class="session"
        role="option"
        aria-selected=${key === this.#app.chosen.key}
        aria-posinset=${index + 1}
        aria-setsize=${this.#rows.length}
        .style=${`top: ${AXIS + index * ROW}px; height: ${ROW}px`}
        @click=${() => this.#app.choose(key)}
      >
        <p class="line">
          <b>${name(key)}</b
          >${owner && owner !== this.#app.me?.owner ? html`<span class="faint line">of ${name(owner)}</span>` : nothing}
        </p>
        <p class="state">
          <span class=${run?.health === "stalled" ? "error" : "running"}>${run ? `${run.state}${silence}` : ""}</span>
          <span class="faint">${run && line ? "· " : ""}${line}</span>
        </p>
      </div>
    `;
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const move = MOVES[event.key];
    const from = this.#rows.findIndex(({ key }) => key === this.#app.chosen.key);
    const index = Math.max(0, Math.min(this.#rows.length - 1, from + (move ?? 0)));
    if (!move || !this.#rows[index]) return;
    event.preventDefault();
    this.#app.choose(this.#rows[index].key);
    const scroller = /** @type {HTMLElement} */ (event.currentTarget);
    const lowest = (index + 1) * ROW + AXIS - scroller.clientHeight;
    scroller.scrollTop = Math.max(lowest, Math.min(index * ROW, scroller.scrollTop));
  }

  #animate() {
    const scroller = document.getElementById("scroller");
    const canvas = scroller?.querySelector("canvas");
    if (scroller && canvas) {
      const { first, tracks } = this.#inSight();
      this.#painter.paint(canvas, scroller, tracks, first * ROW - scroller.scrollTop, this.#app.history.now());
    }
    if (matchMedia("(prefers-reduced-motion)").matches) setTimeout(() => this.#animate(), 1000);
    else requestAnimationFrame(() => this.#animate());
  }
}
