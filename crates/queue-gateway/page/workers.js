// Who does the work: the gateway that leads, each agent's workers, the lanes and the bridges.

/** @import {App} from "./app.js" */
/** @import {Agent, Lane} from "./libraries.js" */
import { slots } from "./header.js";
import { html, nothing } from "./libraries.js";
import { count, duration, name } from "./ui.js";

/** @param {Agent} agent */
function agentRow({ name: agent, idle, busy, ready }) {
  return html`<tr>
    <th scope="row">${name(agent)}</th>
    <td>${idle}</td>
    <td>${busy}</td>
    <td>${ready}</td>
  </tr>`;
}

/** @param {Lane} lane */
function laneRow(lane) {
  return html`<tr>
    <th scope="row">${name(lane.name)}</th>
    <td><span class="line">${slots(lane)}</span></td>
    <td>${lane.ready}</td>
    <td>${lane.pausedMs === null ? "" : `for ${duration(lane.pausedMs)}`}</td>
  </tr>`;
}

/**
 * @param {string[]} headings
 * @param {unknown[]} rows
 */
function table(headings, rows) {
  return html`<table>
    <thead>
      <tr>
        ${headings.map((heading) => html`<th scope="col">${heading}</th>`)}
      </tr>
    </thead>
    <tbody>
      ${rows}
    </tbody>
  </table>`;
}

/** @param {App} app */
export function workers({ me, status }) {
  if (!me || !status) return nothing;
  const { agents, lanes, replies, oldestReplyMs } = status;
  const none =
    me.agent === "remote"
      ? "No worker is asking for turns."
      : "This gateway runs its agent itself, so it has no workers.";
  return html`
    <div class="pane" tabindex="0">
      <p>
        ${me.leader ? `The gateway at ${me.leader} leads.` : "This gateway has its queue to itself."} Its version is
        ${me.version}.
      </p>
      ${agents.length ? table(["Agent", "Free places at workers", "Turns at workers", "Turns ready"], agents.map(agentRow)) : html`<p>${none}</p>`}
      ${table(["Lane", "Slots in use", "Turns ready", "Paused"], lanes.map(laneRow))}
      <p>
        ${count(replies, "reply waits", "replies wait")} for a
        bridge${oldestReplyMs === null ? "" : `, the oldest since ${duration(oldestReplyMs)} ago`}.
      </p>
    </div>
  `;
}
