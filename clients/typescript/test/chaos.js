// Sends, works and delivers through this client, and prints what it is told for the gateway's chaos ledger.

import { setTimeout as sleep } from "node:timers/promises";

import { connect, RetryAfter } from "queue-client";

let state = Number(process.env.SEED);
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
const note = (...entry) => console.log(JSON.stringify(entry));
const texts = (batch) => batch?.messages.map((message) => message.text) ?? [];
const queue = await connect(process.argv.slice(2), process.env.QUEUE_TOKEN);

async function work(turn) {
  const { turn: id, run } = turn.details;
  note("begin", turn.session, id, texts(turn));
  if (random() < 0.25) {
    note("promise", turn.session, `run ${run} is working`);
    await turn.say(`run ${run} is working`);
  }
  await turn.tool(() => sleep(100 * random()));
  const steered = texts(await turn.seam({ last: true }));
  const reply = `run ${run} heard ${[...texts(turn), ...steered].join(" ")} `;
  note("hear", turn.session, steered);
  note("end", turn.session, id);
  note("promise", turn.session, reply);
  return reply;
}

async function send(session) {
  for (let number = 0; !process.stdin.readableEnded; number++) {
    const [text, mode] = [`${session}-${number}`, ["steer", "followup", "collect"][Math.floor(3 * random())]];
    note("acknowledge", text, session, (await queue.send(session, text, { mode })).runId);
    await sleep(400 * random());
  }
}

process.stdin.resume();
queue.worker(work, { concurrency: 40 });
queue.replies((reply) => {
  if (random() < 0.02) throw new RetryAfter(20);
  note("post", reply);
});
await Promise.all(Array.from({ length: 60 }, (_, number) => send(`s${number}`)));
note("sent");
