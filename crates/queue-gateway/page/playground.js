// Controls that change the settings and make traffic, for learning the queue on the simulated agent.

/** @import {App} from "./app.js" */
/** @import {DropPolicy, Mode, SetDefaults, Settings} from "./libraries.js" */
import { SOURCES } from "./chat.js";
import { html, live, nothing } from "./libraries.js";

/** @type {Record<Mode, string>} */
const MODES = {
  steer: "A message joins the active run at its next seam. If none comes, it gets a later turn.",
  followup: "Each message gets a turn of its own, in order.",
  collect: "Messages wait for a quiet window, then share one turn.",
  interrupt: "A message aborts the active run, and goes next.",
};
/** @type {Record<DropPolicy, string>} */
const POLICIES = { summarize: "summarize the oldest", old: "drop the oldest", new: "refuse the newest" };
const SESSIONS = ["ada", "ben", "support", "ops", "family", "travel"];
const TEXTS = [
  "Summarize that email",
  "Make it shorter",
  "Book a table",
  "For four, actually",
  "What about Friday?",
  "And in French",
];

/** A flood is this many more than the cap. */
const EXCESS = 10;
const MAX_CAP = 30;

/** @param {string[]} choices */
const pick = (choices) => choices[Math.floor(Math.random() * choices.length)];

/** @param {Event} event */
const valueOf = ({ target }) => /** @type {HTMLInputElement} */ (target).value;

export class Playground {
  #app;
  #rate = 0;
  /** @type {Partial<Settings>} what is being chosen, and is not yet in force */
  #draft = {};

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    // Twenty chances a second, so that arrivals are irregular, as people's are.
    setInterval(
      () => Math.random() * 20 < this.#rate && !app.trouble() && this.#arrive(pick(SESSIONS), pick(TEXTS)),
      50,
    );
  }

  view() {
    const { isAdmin, me, chosen, conversations } = this.#app;
    if (!isAdmin || me?.agent !== "simulated") return nothing;
    const { mode, debounceMs, cap, drop, sources } = { ...(chosen.settings ?? me.settings), ...this.#draft };
    const modeChoice = (/** @type {string} */ choice) =>
      html`<label
        ><input
          type="radio"
          name="mode"
          .checked=${live(choice === mode)}
          @change=${() => this.#set({ mode: /** @type {Mode} */ (choice) })}
        />
        ${choice}</label
      >`;
    const flood = () => {
      for (let number = 1; number <= Math.min(cap, MAX_CAP) + EXCESS; number++)
        this.#arrive(chosen.key, `Flood ${number}`);
    };
    const setRate = (/** @type {Event} */ event) => {
      this.#rate = Number(valueOf(event));
      this.#app.update();
    };
    return html`
      <section id="playground" class="card">
        <h2>Playground <small class="faint">on the simulated agent</small></h2>
        <div class="modes" role="radiogroup" aria-label="Mode">${Object.keys(MODES).map(modeChoice)}</div>
        <p id="lesson" class="faint">${MODES[mode]} (The mode is ${SOURCES[sources.mode]}.)</p>
        <div class="controls">
          ${this.#slider("Window", "debounceMs", debounceMs, [0, 3000, 100], `A later turn waits for ${debounceMs} ms of quiet.`)}
          ${this.#slider("Cap", "cap", cap, [1, MAX_CAP, 1], `Up to ${cap} may wait in a session.`)}
          <label for="drop">Overflow</label>
          <select
            id="drop"
            @change=${(/** @type {Event} */ event) => this.#set({ drop: /** @type {DropPolicy} */ (valueOf(event)) })}
          >
            ${Object.entries(POLICIES).map(([value, text]) => html`<option value=${value} .selected=${value === drop}>${text}</option>`)}
          </select>
          <span class="faint">What happens past the cap.</span>
          <label for="rate">Arrivals</label>
          <input id="rate" type="range" min="0" max="10" step="0.5" .value=${String(this.#rate)} @input=${setRate} />
          <span class="faint">${this.#rate} a second, in six sessions.</span>
        </div>
        <div class="actions">
          <button
            type="button"
            ?disabled=${!chosen.settings}
            @click=${() => conversations.send({ sessionKey: chosen.key, message: pick(TEXTS) })}
          >
            Inject a message
          </button>
          <button type="button" ?disabled=${!chosen.settings} @click=${flood}>Flood</button>
        </div>
      </section>
    `;
  }

  /**
   * @param {string} label
   * @param {"debounceMs" | "cap"} setting
   * @param {number} value
   * @param {number[]} range
   * @param {string} meaning
   */
  #slider(label, setting, value, [min, max, step], meaning) {
    const drag = (/** @type {Event} */ event) => {
      this.#draft[setting] = Number(valueOf(event));
      this.#app.update();
    };
    return html`
      <label for=${setting}>${label}</label>
      <input
        id=${setting}
        type="range"
        min=${min}
        max=${Math.max(max, value)}
        step=${step}
        .value=${String(value)}
        @input=${drag}
        @change=${(/** @type {Event} */ event) => this.#set({ [setting]: Number(valueOf(event)) })}
      />
      <span class="faint">${meaning}</span>
    `;
  }

  /**
   * Sets the default, and the chosen session's override too if it has one, which would hide that.
   * @param {SetDefaults & Partial<Settings>} change
   */
  async #set(change) {
    const { key: sessionKey, settings } = this.#app.chosen;
    const [setting] = /** @type {(keyof Settings["sources"])[]} */ (Object.keys(change));
    Object.assign(this.#draft, change);
    await this.#app.act("settings.set", change);
    const isHidden = settings && !["config", "default"].includes(settings.sources[setting]);
    const inForce =
      sessionKey && (await this.#app.act("sessions.settings", { sessionKey, ...(isHidden ? change : {}) }));
    if (inForce && sessionKey === this.#app.chosen.key) this.#app.chosen.settings = inForce.settings;
    this.#app.tell("");
    delete this.#draft[setting];
  }

  /**
   * A refusal shows in the picture.
   * @param {string} sessionKey
   * @param {string} message
   */
  #arrive(sessionKey, message) {
    this.#app.call("chat.send", { sessionKey, message }).catch(() => {});
  }
}
