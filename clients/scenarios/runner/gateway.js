// A gateway process on SQLite that a test can stop and start again on the same port.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const ADMIN_TOKEN = "admin-token";
process.env.QUEUE_CLI ??= join(import.meta.dirname, "../../../target/debug/queue-cli");

export class Gateway {
  port = 0;
  log = "";
  #directory;
  #process;

  /** `queueSettings` is the `queue` section of its configuration. */
  constructor(directory, queueSettings = {}) {
    this.#directory = directory;
    this.writeConfig(queueSettings);
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  async start() {
    const args = ["serve", "--agent=remote", "--verbose", "--until-stdin-closes", `--listen=127.0.0.1:${this.port}`];
    args.push(`--state=${this.#directory}`, `--config=${join(this.#directory, "queue.json5")}`);
    this.#process = spawn(process.env.QUEUE_CLI, args, { env: { ...process.env, QUEUE_TOKEN: ADMIN_TOKEN } });
    this.#process.stderr.on("data", (data) => (this.log += data));
    const firstLine = once(createInterface(this.#process.stdout), "line");
    const [line] = await Promise.race([firstLine, once(this.#process, "close")]);
    const port = /http:\/\/[\d.]+:(\d+)/.exec(line)?.[1];
    if (!port) throw new Error(`the gateway did not start: ${this.log}`);
    this.port = Number(port);
  }

  async kill(signal = "SIGKILL") {
    if (this.#process?.kill(signal)) await once(this.#process, "close");
  }

  /** Calls a method over HTTP as the admin. */
  async call(method, params = {}) {
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, connection: "close" };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const { result, error } = await (await fetch(`${this.url}/rpc`, { method: "POST", headers, body })).json();
    if (error) throw new Error(`${method} failed: ${error.message}`);
    return result;
  }

  /** A running gateway reloads it. */
  writeConfig(queue) {
    const config = { messages: { queue: { debounceMs: 0 } }, queue };
    writeFileSync(join(this.#directory, "queue.json5"), JSON.stringify(config));
  }
}
