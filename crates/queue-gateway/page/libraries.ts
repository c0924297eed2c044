// What the page takes from elsewhere. `npm run bundle` makes libraries.js of it, so the gateway builds without Node.

export { html, nothing, render } from "lit-html";
export { live } from "lit-html/directives/live.js";
export { repeat } from "lit-html/directives/repeat.js";

export { dial } from "../../../clients/typescript/src/browser-dial.js";
export { Connection, newKey } from "../../../clients/typescript/src/connection.js";
export type { Method, Params, Result } from "../../../clients/typescript/src/connection.js";
export { QueueError, Unavailable } from "../../../clients/typescript/src/errors.js";
export type * from "../../../clients/typescript/src/wire.js";
