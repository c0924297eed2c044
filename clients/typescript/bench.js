// Times one process that sends 20,000 messages and answers them: `cargo xtask bench clients`.

import { mkdtempSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { local } from "queue-client";

const [SENDERS, EACH, IDLE_SECONDS] = [64, 313, 10];

const state = mkdtempSync("target/bench-");
const queue = await local({ state });
await queue.call("lanes.set", { lane: "main", cap: SENDERS });
let left = SENDERS * EACH;
const done = new Promise((resolve) => queue.worker(() => void (--left === 0 && resolve()), { concurrency: SENDERS }));

async function sender(name) {
  for (let number = 0; number < EACH; number++) await queue.send(`${name}-${number}`, "Please summarize that email.");
}

const started = performance.now();
await Promise.all([...Array.from({ length: SENDERS }, (_, name) => sender(name)), done]);
console.log(`${Math.round((SENDERS * EACH * 1000) / (performance.now() - started))} turns a second`);

// Until the garbage of all that has been collected.
await sleep(45_000);
const before = process.cpuUsage();
await sleep(IDLE_SECONDS * 1000);
const { user, system } = process.cpuUsage(before);
console.log(`${((user + system) / 1000).toFixed(1)} ms of CPU in ${IDLE_SECONDS} idle seconds`);
await queue.close();
rmSync(state, { recursive: true });
