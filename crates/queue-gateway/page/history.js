// The recent past of each session, built from events and mended from listings.

/** @import * as api from "./libraries.js" */

/**
 * @typedef {"start" | "merge" | "steer" | "drop" | "refuse" | "gone"} Fate
 * @typedef {{at: number, end?: number, fate?: Fate, isSummarized?: boolean}} Token a message
 * @typedef {{start: number, end?: number, seams: number[], result?: "aborted" | "failed"}} Bar a run
 * @typedef {{key: string, owner?: string | null, tokens: Map<number, Token>, bars: Map<number, Bar>, live?: api.Session}} Track
 */

/** How much of the past is shown, in milliseconds. */
export const SPAN = 20000;

/** The clock stops this long after the gateway was last heard, so that no run seems to go on. */
const COASTING = 2500;

export class History {
  /** @type {Map<string, Track>} */
  tracks = new Map();
  #offset = 0;
  #heardAt = 0;

  /** The gateway's time. */
  now() {
    return Math.min(performance.now(), this.#heardAt + COASTING) + this.#offset;
  }

  /** @param {number} now */
  setClock(now) {
    this.#heardAt = performance.now();
    // Small corrections would make the picture shake.
    if (Math.abs(now - this.now()) > 500) this.#offset = now - this.#heardAt;
  }

  /**
   * @param {string} key
   * @returns {Track}
   */
  track(key) {
    const track = this.tracks.get(key) ?? { key, tokens: new Map(), bars: new Map() };
    this.tracks.set(key, track);
    return track;
  }

  /** @param {api.Event} event */
  add({ t, action, detail, sessionKey, owner, run, items }) {
    if (sessionKey === null) return;
    const track = this.track(sessionKey);
    const { tokens, bars } = track;
    const bar = bars.get(run ?? 0);
    /** @param {Partial<Token>} change */
    const mark = (change) => items.forEach(({ item }) => tokens.set(item, { at: t, ...tokens.get(item), ...change }));
    track.owner = owner ?? track.owner;
    if (["typing", "task", "return"].includes(action)) mark({ end: undefined, fate: undefined });
    else if (action === "fold") mark({ isSummarized: true });
    else if (action === "inject") mark({ end: t, fate: "steer" });
    else if (action === "drop" && detail !== "duplicate") mark({ end: t, fate: detail === "full" ? "refuse" : "drop" });
    else if (action === "defer") mark({ end: t, fate: "gone" });
    else if (action === "start" && run !== null) {
      bars.set(run, { start: t, seams: [] });
      mark({ end: t, fate: items.length > 1 ? "merge" : "start" });
    } else if (bar && action === "seam") bar.seams.push(t);
    else if (bar && action === "abort") bar.result = "aborted";
    else if (bar && action === "finish") Object.assign(bar, { end: t }, detail === "failed" && { result: detail });
  }

  /**
   * Takes in a listing that was asked for at `asked`. With no session, the track was idle.
   * @param {string} key
   * @param {api.Session | undefined} session
   * @param {number} asked
   */
  mend(key, session, asked) {
    const track = this.track(key);
    const { active = [], waiting = [] } = session ?? {};
    const items = new Set(waiting.map(({ item }) => item));
    track.live = session;
    track.owner = (active[0]?.items[0] ?? waiting[0])?.owner ?? track.owner;
    for (const [item, token] of track.tokens) {
      const isGone = token.end === undefined && token.at < asked && !items.has(item) && !session?.unlisted;
      if (isGone) Object.assign(token, { end: asked, fate: "gone" });
    }
    for (const [id, bar] of track.bars) {
      if (bar.start < asked && !active.some(({ run }) => run === id)) bar.end ??= asked;
    }
    for (const { item, waitedMs, summarized } of waiting) {
      if (!track.tokens.has(item)) track.tokens.set(item, { at: asked - waitedMs, isSummarized: summarized });
    }
    for (const { run, ageMs } of active) {
      if (!track.bars.has(run)) track.bars.set(run, { start: asked - ageMs, seams: [] });
    }
  }

  /**
   * Forgets what has moved out of sight.
   * @param {string} keep a session that stays, even if it is idle
   */
  prune(keep) {
    const limit = this.now() - SPAN;
    for (const { key, tokens, bars } of this.tracks.values()) {
      for (const things of [tokens, bars]) {
        for (const [id, { end }] of things) if (end !== undefined && end < limit) things.delete(id);
      }
      for (const bar of bars.values()) bar.seams = bar.seams.filter((at) => at >= limit);
      if (tokens.size + bars.size === 0 && key !== keep) this.tracks.delete(key);
    }
  }
}
