// The entry for Node: its sockets, its signals, and a gateway of its own.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";

import WebSocket from "ws";

import { Denied, QueueError } from "./errors.js";
import { type Dial, DIAL_TIMEOUT_MS, LeaderLoading } from "./link.js";
import { type Options, type Platform, Queue } from "./queue.js";

export * from "./common.js";

export interface LocalOptions extends Options {
  /** The folder that keeps the queue. Default: `queue-state`. */
  state?: string;
  /** A configuration file. */
  config?: string;
  /** Default: any free port on 127.0.0.1. */
  listen?: string;
}

/** Connects to a gateway, or to any of several that share a queue. */
export function connect(url: string | string[], token: string, options: Options = {}): Promise<Queue> {
  return Queue.open(url, token, options, platform);
}

/** Starts a gateway on SQLite, which ends with this process. It runs `QUEUE_CLI`, or `queue-cli` from `PATH`. */
export async function local(options: LocalOptions = {}): Promise<Queue> {
  const { state = "queue-state", config, listen = "127.0.0.1:0" } = options;
  const args = ["serve", "--agent=remote", `--state=${state}`, `--listen=${listen}`, "--until-stdin-closes"];
  args.push("--drain-timeout=0", ...(config ? [`--config=${config}`] : []));
  const env = { ...process.env, QUEUE_TOKEN: undefined, QUEUE_DATABASE_URL: undefined };
  // Detached, so that Ctrl-C leaves it there for the drain.
  const gateway = spawn(process.env.QUEUE_CLI ?? "queue-cli", args, { env, detached: true });
  let complaints = "";
  gateway.stderr.on("data", (data) => (complaints += data));
  const ended = once(gateway, "close").catch((error) => (complaints = `${error.message}. Is queue-cli installed?`));
  const line = await Promise.race([once(createInterface(gateway.stdout), "line"), ended.then(() => [""])]);
  const url = /http:\/\/[^\s,]+/.exec(line[0])?.[0];
  if (!url) throw new QueueError(`the gateway did not start: ${complaints.trim()}`, "not_started");
  process.stderr.write(complaints);
  gateway.stderr.removeAllListeners("data").on("data", (data) => process.stderr.write(data));
  const onClose = (queue: Queue) => (platform.onClose(queue), gateway.stdin.end(), ended);
  return Queue.open(url, await readFile(join(state, "admin-token"), "utf8"), options, { ...platform, onClose });
}

const dial: Dial = (url, token, events) =>
  new Promise((resolve, reject) => {
    const socket = new WebSocket(`${url}/ws`, {
      headers: { authorization: `Bearer ${token}` },
      handshakeTimeout: DIAL_TIMEOUT_MS,
      maxPayload: 0,
      perMessageDeflate: false,
    });
    socket.on("error", reject);
    socket.on("unexpected-response", (_, { statusCode, headers }) => {
      if (statusCode === 401) reject(new Denied("the token is not valid, or no longer", "denied"));
      else if (headers["queue-leader"] === "none") reject(new LeaderLoading("the leader is loading the queue"));
      else reject(new Error(`the handshake was refused with HTTP ${statusCode}`));
      socket.terminate();
    });
    socket.on("message", (data) => events.message(data.toString()));
    socket.on("close", (code, reason) => events.close(code, reason.toString()));
    socket.on("open", () =>
      resolve({ send: (text) => socket.send(text), drop: () => socket.terminate(), sendsCloseFrame: false }),
    );
  });

const SIGNALS = ["SIGTERM", "SIGINT"] as const;
const working = new Set<Queue>();

/** An app that listens for the signal too decides when to exit. A second signal is left to Node. */
async function onSignal(signal: NodeJS.Signals): Promise<void> {
  SIGNALS.forEach((signal) => process.off(signal, onSignal));
  const isAlone = process.listenerCount(signal) === 0;
  await Promise.all([...working].map((queue) => (isAlone ? queue.close() : queue.drain())));
  // Deferred, so that handlers that the drain timeout has stopped run their `finally` blocks.
  if (isAlone) setImmediate(() => process.exit());
}

const platform = {
  dial,
  onWork(queue) {
    if (working.size === 0) SIGNALS.forEach((signal) => process.prependListener(signal, onSignal));
    working.add(queue);
  },
  onClose(queue) {
    working.delete(queue);
    if (working.size === 0) SIGNALS.forEach((signal) => process.off(signal, onSignal));
  },
} satisfies Platform;
