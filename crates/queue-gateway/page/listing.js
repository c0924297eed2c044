// The start of a list that the gateway gives in pages.

import { nothing } from "./libraries.js";
import { button } from "./ui.js";

const PAGE = 20;
const LARGEST_PAGE = 1000;

/**
 * @template T
 * @template [Cursor=number]
 */
export class Listing {
  /** @type {T[]} */
  items = [];
  hasMore = false;
  #wanted = PAGE;
  #fetch;

  /** @param {(page: {cursor: Cursor | null, limit: number}) => Promise<[T[], Cursor | null]>} fetch */
  constructor(fetch) {
    this.#fetch = fetch;
  }

  async load() {
    [this.items, this.hasMore] = await this.first(this.#wanted);
  }

  /**
   * Up to that many, and whether there may be more.
   * @param {number} wanted
   * @returns {Promise<[T[], boolean]>}
   */
  async first(wanted) {
    const items = [];
    /** @type {Cursor | null} */
    let cursor = null;
    do {
      /** @type {[T[], Cursor | null]} */
      const [page, next] = await this.#fetch({ cursor, limit: Math.min(wanted - items.length, LARGEST_PAGE) });
      items.push(...page);
      cursor = next;
    } while (cursor !== null && items.length < wanted);
    return [items, cursor !== null];
  }

  /** @param {() => unknown} load */
  moreButton(load) {
    const showMore = () => {
      this.#wanted += 5 * PAGE;
      load();
    };
    return this.hasMore ? button("Show more", showMore) : nothing;
  }
}
