// Starts `queue-cli serve` as a process of its own, and calls it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import WebSocket from "ws";

export const binary = process.env.QUEUE_CLI ?? join(import.meta.dirname, "../target/debug/queue-cli");

export function folder(test) {
  const path = mkdtempSync(join(tmpdir(), "queue-"));
  test.after(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  return path;
}

export function run(test, program, args, env = {}) {
  const child = spawn(program, args, { env: { ...process.env, QUEUE_TOKEN: undefined, ...env } });
  Object.assign(child, { output: "", exited: once(child, "exit") });
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (child.output += data));
  test.after(() => child.kill("SIGKILL"));
  return child;
}

export async function until(holds) {
  for (const deadline = Date.now() + 60000; Date.now() < deadline; await sleep(20)) {
    const result = await holds();
    if (result) return result;
  }
  throw new Error(`it never came true: ${holds}`);
}

export async function serve(test, args = [], state = folder(test), listen = "127.0.0.1:0", env = {}) {
  const child = run(test, binary, ["serve", "--listen", listen, "--state", state, ...args], env);
  const [url] = await until(() => /http:\/\/[\d.:]+/.exec(child.output));
  const admin = env.QUEUE_TOKEN ?? readFileSync(join(state, "admin-token"), "utf8").trim();
  const post = (body, token = admin, headers = {}) =>
    fetch(`${url}/rpc`, { method: "POST", body, headers: { authorization: `Bearer ${token}`, ...headers } });
  /** The result, or else the error's reason. */
  const call = async (method, params, token) => {
    const { result, error } = await (
      await post(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }), token)
    ).json();
    return error ? error.data.reason : result;
  };
  /** A user's token may use any session. */
  const token = async (owner, role = "user") =>
    (await call("tokens.create", { owner, role, sessionPrefix: role === "user" ? "" : undefined })).token;
  const socket = async (as = admin) => {
    const ws = new WebSocket(`${url.replace("http", "ws")}/ws`, { headers: { authorization: `Bearer ${as}` } });
    ws.received = [];
    ws.on("message", (data) => ws.received.push(JSON.parse(data)));
    let lastId = 0;
    ws.call = async (method, params) => {
      const id = ++lastId;
      ws.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
      return (await until(() => ws.received.find((message) => message.id === id))).result;
    };
    await once(ws, "open");
    ws.on("error", () => {});
    test.after(() => ws.terminate());
    return ws;
  };
  return { child, url, state, admin, post, call, token, socket };
}
