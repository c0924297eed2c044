// What runs and what waits in the chosen session.

/** @import {App} from "./app.js" */
/** @import {Run, Waiting} from "./libraries.js" */
import { html, nothing } from "./libraries.js";
import { button, duration, name, row, SteadyList } from "./ui.js";

const PAGE = 50;

/**
 * By the id of its first message, which unlike a run's number can mean nothing else after a restart.
 * @param {App} app
 * @param {Run} run
 */
export function cancelRun(app, { run, sessionKey, items: [first], health }) {
  const abort = async () => {
    const { tasks } = (await app.act("tasks.list", {})) ?? { tasks: undefined };
    if (tasks?.some(({ item }) => item === first.item)) await app.act("tasks.cancel", { item: first.item });
    else if (tasks && sessionKey) await app.act("chat.abort", { sessionKey, runId: first.runId });
  };
  return button("Abort", abort, { about: `${health === "stalled" ? "stalled " : ""}run ${run}` });
}

export class Work {
  /** @type {SteadyList<{key: string, view: unknown}>} */
  #list = new SteadyList(({ key }) => key);
  #shown = PAGE;
  #app;
  sessionKey;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.sessionKey = app.chosen.key;
  }

  view() {
    const { waiting, error } = this.#app.chosen;
    const active = (!error && this.#app.history.tracks.get(this.sessionKey)?.live?.active) || [];
    this.#list.set([
      ...active.map((run) => this.#run(run)),
      ...waiting.slice(0, this.#shown).map((item) => this.#waiting(item)),
    ]);
    const showMore = () => {
      this.#shown += 2 * PAGE;
      this.#app.update();
    };
    const unshown = waiting.length - this.#shown;
    return html`
      <div id="work" tabindex="-1">
        ${this.#list.view("Runs and waiting messages", ({ view }) => view)}
        ${unshown > 0 ? button(`Show more: ${unshown} are not listed`, showMore) : nothing}
      </div>
    `;
  }

  /** @param {Run} run */
  #run(run) {
    const [{ owner, runId }] = run.items;
    const what = html`Run ${run.run} ${owner && owner !== this.#app.me?.owner ? html`of ${name(owner)}` : nothing}`;
    const why = `${run.state}, ${duration(run.ageMs)} old, silent for ${duration(run.silentMs)}`;
    return { key: `run ${runId}`, view: row(what, why, cancelRun(this.#app, run)) };
  }

  /** @param {Waiting} waiting */
  #waiting({ item, runId, position, text, mode, owner, summarized, waitsFor }) {
    const what = `${position}. ${text ?? (mode ? `A message of ${owner ?? "nobody"}` : "A task")}`;
    // Unlike an abort, this leaves alone a run that has begun with it meanwhile.
    const remove = () =>
      mode
        ? this.#app.act("queue.remove", { sessionKey: this.sessionKey, runId })
        : this.#app.act("tasks.cancel", { item });
    const why = `${summarized ? "summarized" : (mode ?? "task")}, waits for ${waitsFor}`;
    return {
      key: `waiting ${runId}`,
      view: row(html`<bdi class="cut">${what}</bdi>`, why, button("Cancel", remove, { about: what })),
    };
  }
}
