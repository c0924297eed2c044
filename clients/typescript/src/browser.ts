// The entry for browsers, and for any runtime with a standard WebSocket.

import { dial } from "./browser-dial.js";
import { type Options, Queue } from "./queue.js";

export * from "./common.js";

/** Connects to a gateway, or to any of several that share a queue. */
export function connect(url: string | string[], token: string, options: Options = {}): Promise<Queue> {
  return Queue.open(url, token, options, { dial });
}
