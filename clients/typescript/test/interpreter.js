// Runs the program of one scenario's client through this package. See clients/scenarios/README.md.

import { existsSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const { connect, local, RetryAfter } = await import(process.env.CLIENT_ENTRY ?? "queue-client");
const program = JSON.parse(process.argv[2]);
const logEvent = (event) => writeSync(1, `${program.name} ${event}\n`);
const isOpen = (gate) => existsSync(`${gate}.gate`);

const ERRORS = {
  error: () => new Error("scripted failure"),
  cancellation: () => AbortSignal.abort().reason,
  unprintable: () => Object.create(null),
  negativeRetryAfter: () => new RetryAfter(-1),
};

/** Each is given the turn, or the reply's attempt. A result other than undefined becomes the answer. */
const ACTIONS = {
  async wait({ signal }, gate) {
    while (!isOpen(gate)) await sleep(10, undefined, { signal });
  },
  block(_, gate) {
    while (!isOpen(gate)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  },
  throw(_, kind) {
    throw ERRORS[kind]();
  },
  answer: (_, text, count = 1) => text.repeat(count),
  seam: async (turn) => (await turn.seam()).prompt,
  ask: (turn, text) => turn.ask(text),
};

async function runScript(context, label, { actions = [], answerWhenStopped } = {}) {
  logEvent(`start ${label}`);
  let answer = label;
  try {
    for (const [name, ...args] of actions) answer = (await ACTIONS[name](context, ...args)) ?? answer;
  } catch (error) {
    if (!context.signal.aborted) throw error;
    logEvent(`stop ${label}`);
    if (answerWhenStopped) return answerWhenStopped;
    throw error;
  }
  return answer;
}

const { worker, bridge, concurrency = 16, drainMs = 60_000 } = program;
const queue = await (program.local
  ? local({ state: "local", drainMs })
  : connect(program.urls, program.token, { drainMs }));
if (worker) queue.worker((turn) => runScript(turn, turn.prompt, worker[turn.prompt]), { concurrency });
if (bridge) {
  const post = (reply, attempt) => {
    const label = `${reply.text}#${reply.attempt}`;
    return runScript(attempt, label, bridge[label]);
  };
  queue.replies(post, { concurrency });
}
logEvent("ready");
if (program.send) logEvent(`received ${await (await queue.send("s", program.send)).reply()}`);
