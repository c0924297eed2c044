// What all the panels share. Values go into a template only as text.

import { html, nothing, render, repeat } from "./libraries.js";

/** How much of a long name's end is always shown, since that is where such names differ. */
const TAIL = 14;

/** How long after the pointer has moved in a list its rows keep their places, in milliseconds. */
const HOLD = 2000;

/**
 * Puts `page` on the screen. If what had the focus is gone, the focus goes to the nearest thing around it.
 * @param {unknown} page
 */
export function show(page) {
  /** @type {HTMLElement[]} */
  const trail = [];
  for (let at = document.activeElement; at instanceof HTMLElement; at = at.parentElement) trail.push(at);
  render(page, document.body);
  const heir = trail.find(
    (at) => at.isConnected && !at.closest("[inert]") && (at === trail[0] || at.hasAttribute("tabindex")),
  );
  if (heir !== document.activeElement) heir?.focus({ preventScroll: true });
}

/**
 * A button that the second click of a double click does not press. When it is off, it keeps the focus.
 * @param {string} text
 * @param {() => unknown} action
 * @param {{about?: string, isOff?: boolean}} options `about` tells it from its like for a screen reader
 */
export function button(text, action, { about, isOff = false } = {}) {
  const press = (/** @type {MouseEvent} */ event) => event.detail <= 1 && !isOff && action();
  const label = about ? `${text} ${about.slice(0, 200)}` : nothing;
  return html`<button type="button" aria-label=${label} aria-disabled=${isOff} @click=${press}>${text}</button>`;
}

/** Has a step that is hard to undo asked about first. One such question is open at a time. */
export class Confirmation {
  #asked = "";
  #update;

  /** @param {() => void} update */
  constructor(update) {
    this.#update = update;
  }

  /**
   * @param {string} text
   * @param {string} about
   * @param {() => unknown} action
   */
  button(text, about, action) {
    const ask = (/** @type {string} */ asked) => {
      this.#asked = asked;
      this.#update();
    };
    const confirm = () => {
      ask("");
      action();
    };
    // The way back takes the first button's place, so that clicking twice does nothing.
    const isAsked = this.#asked === about;
    return html`${isAsked ? button(`Yes, ${text.toLowerCase()}`, confirm, { about }) : nothing}
    ${button(isAsked ? "No" : text, () => ask(isAsked ? "" : about), { about })}`;
  }
}

/**
 * A name that someone chose. It can be of any length and script, and gives way in its middle.
 * @param {string} text
 */
export function name(text) {
  const letters = Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
  const cut = letters.length > 2 * TAIL ? letters.length - TAIL : letters.length;
  const [head, tail] = [letters.slice(0, cut).join(""), letters.slice(cut).join("")];
  return html`<bdi class="name" title=${text}><span>${head}</span><span>${tail}</span></bdi>`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

/**
 * @param {number} number
 * @param {string} one
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

/**
 * A list whose rows do not slide under the pointer. While it is in use, one that has gone stays as a faded row.
 * @template T
 */
export class SteadyList {
  /** @type {{key: unknown, item: T, isGone: boolean}[]} */
  rows = [];
  #heldUntil = 0;
  #keyOf;

  /** @param {(item: T) => unknown} keyOf */
  constructor(keyOf) {
    this.#keyOf = keyOf;
  }

  /** @param {T[]} items */
  set(items) {
    const fresh = new Map(items.map((item) => [this.#keyOf(item), { key: this.#keyOf(item), item, isGone: false }]));
    const kept = performance.now() < this.#heldUntil ? this.rows : [];
    const placed = new Map(kept.map((row) => [row.key, { ...row, isGone: true }]));
    this.rows = [...new Map([...placed, ...fresh]).values()];
    return this;
  }

  /**
   * @param {string} label
   * @param {(item: T) => unknown} row
   */
  view(label, row) {
    const hold = () => (this.#heldUntil = performance.now() + HOLD);
    return html`
      <ul class="rows" aria-label=${label} tabindex="-1" @pointermove=${hold} @click=${hold}>
        ${repeat(
          this.rows,
          ({ key }) => key,
          ({ item, isGone }) => html`<li ?inert=${isGone}>${row(item)}</li>`,
        )}
      </ul>
    `;
  }
}

/**
 * A row of such a list.
 * @param {unknown} what
 * @param {unknown} why
 * @param {unknown} actions
 */
export function row(what, why, actions) {
  return html`<div class="about">
      <p class="what">${what}</p>
      <p class="why">${why}</p>
    </div>
    <div class="actions">${actions}</div>`;
}
