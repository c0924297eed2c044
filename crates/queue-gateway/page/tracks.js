// Draws sessions as tracks on a moving time axis: messages as tokens, and runs as bars.

/** @import {Bar, Token, Track} from "./history.js" */
import { SPAN } from "./history.js";
import { theme } from "./theme.js";

export const AXIS = 20;
export const ROW = 60;
const TOKEN_Y = 29;
const BAR_Y = 41;
const BAR = 13;

/** Tokens that came closer together than this many pixels are moved apart, so that a flood can be read. */
const TOKEN_ROOM = 10;

/** Each has a colour of that name in the style sheet. */
export const LEGEND = /** @type {const} */ ([
  ["faint", "●", "waits"],
  ["steer", "▼", "steered"],
  ["merge", "●", "merged"],
  ["summary", "○", "summarized"],
  ["drop", "✕", "dropped"],
  ["refuse", "⊘", "refused"],
  ["run", "▬", "run"],
  ["text", "┃", "seam"],
  ["abort", "▬", "aborted"],
  ["fail", "▬", "failed"],
]);

export class Painter {
  #pen = /** @type {CanvasRenderingContext2D} */ ({});
  /** @type {Record<string, string>} */
  #color = {};
  #theme = "";
  /** The right edge of the time axis, and its time. */
  #right = 0;
  #now = 0;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {HTMLElement} box which it fills
   * @param {Track[]} tracks
   * @param {number} offset how far below the axis the first begins
   * @param {number} now
   */
  paint(canvas, { clientWidth: width, clientHeight: height }, tracks, offset, now) {
    const [pixelsWide, pixelsHigh] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== pixelsWide || canvas.height !== pixelsHigh) {
      Object.assign(canvas, { width: pixelsWide, height: pixelsHigh });
      Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    }
    if (this.#theme !== theme()) this.#readColors(canvas);
    const pen = (this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")));
    this.#right = width - 18;
    this.#now = now;
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    tracks.forEach((track, index) => {
      pen.save();
      pen.translate(0, AXIS + offset + index * ROW);
      this.#drawTrack(track);
      pen.restore();
    });
    this.#drawAxis(width);
  }

  /**
   * A canvas cannot use the style sheet's variables itself.
   * @param {HTMLCanvasElement} canvas
   */
  #readColors(canvas) {
    this.#theme = theme();
    for (const name of ["card", "line", ...LEGEND.map(([name]) => name)]) {
      canvas.style.color = `var(--${name})`;
      this.#color[name] = getComputedStyle(canvas).color;
    }
  }

  /** @param {number} width */
  #drawAxis(width) {
    this.#fill("card", 0, 0, width, AXIS);
    this.#fill("line", 0, AXIS - 1, width, 1);
    Object.assign(this.#pen, { font: "11px system-ui, sans-serif", textAlign: "center" });
    for (let ago = 0; ago < SPAN; ago += 4000) {
      const x = this.#x(this.#now - ago);
      this.#fill("faint", x, AXIS - 4, 1, 4);
      this.#pen.fillText(ago ? `−${ago / 1000} s` : "now", x, 11);
    }
  }

  /** @param {Track} track */
  #drawTrack({ bars, tokens }) {
    bars.forEach((bar) => this.#drawBar(bar));
    let limit = Infinity;
    const place = (/** @type {Token} */ token) => {
      const x = Math.min(this.#x(token.at), limit);
      limit = x - TOKEN_ROOM;
      return { token, x };
    };
    const placed = [...tokens.values()].reverse().map(place);
    placed.forEach(({ token, x }) => this.#drawWait(token, x));
    placed.forEach(({ token, x }) => x > -TOKEN_ROOM && this.#drawToken(token, x));
  }

  /** @param {Bar} bar */
  #drawBar({ start, end = this.#now, seams, result }) {
    const [from, to] = [this.#x(start), this.#x(end)];
    this.#pen.fillStyle = this.#color[{ aborted: "abort", failed: "fail", none: "run" }[result ?? "none"]];
    this.#pen.beginPath();
    this.#pen.roundRect(from + 1, BAR_Y, Math.max(2, to - from - 2), BAR, 4);
    this.#pen.fill();
    seams.forEach((at) => this.#fill("text", Math.min(this.#x(at) - 1, to - 5), BAR_Y + 2, 2, BAR - 4));
  }

  /**
   * @param {Token} token
   * @param {number} from
   */
  #drawWait({ fate, end = this.#now }, from) {
    if (fate === "drop" || fate === "refuse") return;
    const [pen, to] = [this.#pen, this.#x(end)];
    pen.strokeStyle = pen.fillStyle = this.#color[colorOf(fate)];
    pen.lineWidth = 1.5;
    pen.setLineDash([3, 3]);
    pen.stroke(new Path2D(`M${to} ${TOKEN_Y}H${Math.max(0, Math.min(from, to))}`));
    pen.setLineDash([]);
    if (!fate || fate === "gone") return;
    pen.fillRect(to - 1, TOKEN_Y, 2, BAR_Y - TOKEN_Y);
    if (fate === "steer") pen.fill(new Path2D(`M${to - 5} ${BAR_Y - 7}h10l-5 8z`));
  }

  /**
   * @param {Token} token
   * @param {number} x
   */
  #drawToken({ fate, isSummarized }, x) {
    const pen = this.#pen;
    const disc = new Path2D(`M${x - 3.5} ${TOKEN_Y}a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0`);
    const isHollow = fate === "drop" || fate === "refuse" || isSummarized;
    pen.strokeStyle = this.#color[isSummarized && fate !== "drop" ? "summary" : colorOf(fate)];
    pen.fillStyle = isHollow ? this.#color.card : pen.strokeStyle;
    pen.lineWidth = 2;
    pen.fill(disc);
    pen.stroke(fate === "drop" ? new Path2D(`M${x - 3.5} ${TOKEN_Y - 3.5}l7 7m0-7l-7 7`) : disc);
    if (fate === "refuse") pen.stroke(new Path2D(`M${x + 2.5} ${TOKEN_Y - 2.5}l-5 5`));
  }

  /** @param {number} time */
  #x(time) {
    return this.#right * (1 - Math.min(1.1, Math.max(0, (this.#now - time) / SPAN)));
  }

  /**
   * @param {string} color
   * @param {[number, number, number, number]} box
   */
  #fill(color, ...box) {
    this.#pen.fillStyle = this.#color[color];
    this.#pen.fillRect(...box);
  }
}

/** @param {Token["fate"]} fate */
function colorOf(fate) {
  if (fate === "start") return "run";
  return !fate || fate === "gone" ? "faint" : fate;
}
