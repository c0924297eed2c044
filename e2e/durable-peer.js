// This project as one more peer in a harness for durable queues: the gateway, through the TypeScript client.
// `cargo xtask bench durable` runs it. Its variants are `postgres`, `standby`, `replies` and `postgres-replies`.

import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chmodSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { connect } from "../clients/typescript/dist/node.js";

/** A server with the settings that the other peers get. */
function startPostgres(folder, port) {
  const version = Math.max(...readdirSync("/usr/lib/postgresql").map(Number));
  const user = process.getuid() === 0 ? { uid: 65534 } : {};
  const run = (program, ...args) =>
    execFileSync(`/usr/lib/postgresql/${version}/bin/${program}`, ["-D", `${folder}/pg/data`, ...args], user);
  mkdirSync(`${folder}/pg`);
  for (const path of [`${folder}/..`, folder]) chmodSync(path, 0o711);
  chmodSync(`${folder}/pg`, 0o777);
  run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C");
  const settings = "-c fsync=on -c synchronous_commit=on -c shared_buffers=256MB -c jit=off";
  run("pg_ctl", "start", "-w", "-l", `${folder}/pg/log`, "-o", `-h 127.0.0.1 -p ${port} -k '' ${settings}`);
  process.on("exit", () => run("pg_ctl", "stop", "-m", "immediate"));
  return `postgres://postgres@127.0.0.1:${port}/postgres`;
}

export default async function ({ concurrency, handle, serve, folder, port, variant = "" }) {
  const token = randomUUID();
  const config = {
    messages: { queue: { mode: "followup", debounceMs: 0, cap: 1_000_000 } },
    agents: { defaults: { maxConcurrent: concurrency } },
  };
  writeFileSync(`${folder}/config.json`, JSON.stringify(config));
  const store = /postgres|standby/.test(variant)
    ? ["--database", startPostgres(folder, port + 2)]
    : ["--state", `${folder}/state`];
  const start = async (port) => {
    const args = ["serve", "--agent=remote", `--listen=127.0.0.1:${port}`, `--config=${folder}/config.json`, ...store];
    await serve(port, process.env.QUEUE_CLI, args, { QUEUE_TOKEN: token });
    while (!(await fetch(`http://127.0.0.1:${port}/healthz`)).ok) await sleep(50);
    return `http://127.0.0.1:${port}`;
  };
  const leader = await start(port);
  const url = variant === "standby" ? await start(port + 1) : leader;

  const [sender, worker] = [await connect(url, token), await connect(url, token)];
  const details = (text, session) => ({ session, n: Number(text) });
  if (variant.includes("replies")) {
    // The harness counts a message once its reply has reached a bridge.
    worker.worker((turn) => turn.prompt, { concurrency });
    (await connect(url, token)).replies((reply) => handle(details(reply.text, reply.sessionKey)), { concurrency });
  } else {
    worker.worker((turn) => handle(details(turn.prompt, turn.session)), { concurrency });
  }
  return ({ session, n }) => sender.send(session, `${n}`, { id: `m${n}` });
}
