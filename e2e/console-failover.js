// The console on a standby, while the leader is killed. A Rust test starts PostgreSQL, and runs this.

import assert from "node:assert/strict";
import { test } from "node:test";

import { open } from "./browser.js";
import { serve } from "./gateway.js";

test("a question and its conversation go on under the next leader", async (t) => {
  const start = () => serve(t, ["--agent", "remote", "--database", process.env.DATABASE]);
  const leader = await start();
  await leader.call("server.info");
  const standby = await start();
  const page = await open(t, standby);
  await page.sees("#leader", leader.url);
  await page.say("refund me");
  const { turn } = await standby.call("worker.take", { idempotencyKey: "t" });
  // A message from the approver that is no choice would close the question, so the approver is not the sender.
  const question = { text: "Sure?", choices: ["yes", "no"], approver: "manager" };
  const asked = standby.call("worker.ask", { turn, ...question, idempotencyKey: "q" });
  await page.sees("#attention", "1 open question");

  leader.child.kill("SIGKILL");
  await page.sees("#connection", "may be out of date");
  await page.say("sent meanwhile");
  await page.sees("#leader", standby.url);
  await page.locator("#transcript").getByRole("button", { name: "yes" }).click();
  assert.equal((await asked).answer.choice, "yes");
  await standby.call("worker.finish", { turn, reply: "Refunded." });
  await page.sees("#transcript", "Refunded.");
  const next = await standby.call("worker.take");
  assert.deepEqual(
    next.messages.map(({ text }) => text),
    ["sent meanwhile"],
  );
});
