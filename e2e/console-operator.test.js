// The console at a bad moment: what needs the operator, and what mends it.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { open } from "./browser.js";
import { folder, serve, until } from "./gateway.js";

const REMOTE = ["--agent", "remote"];

function configured(t, settings) {
  const path = join(folder(t), "config");
  writeFileSync(path, JSON.stringify(settings));
  return ["--config", path];
}

async function sendAll(gateway, count, make) {
  for (let start = 0; start < count; start += 1000) {
    const messages = Array.from({ length: Math.min(1000, count - start) }, (_, index) => make(start + index));
    await gateway.call("chat.sendMany", { messages });
  }
}

test("after a kill the interrupted messages are there, with Retry and Discard", async (t) => {
  const agent = ["--agent", "exec", "--", "sleep", "60"];
  const first = await serve(t, agent);
  const page = await open(t, first);
  for (const name of ["a", "b", "c", "d"]) await first.call("chat.send", { sessionKey: name, message: `pay ${name}` });
  await page.sees("#totals", "4 runs");
  first.child.kill("SIGKILL");
  await page.sees("#connection", "reconnecting");
  const second = await serve(t, agent, first.state, new URL(first.url).host);
  await page.sees("#attention", "4 interrupted messages");
  await page.button("Discard pay a").dblclick();
  await page.sees("#attention", "3 interrupted messages");
  await page.button("Retry pay b").click();
  await page.sees("#attention", "2 interrupted messages");
  await page.button("Retry all").click();
  await page.button("Yes, retry all").click();
  await page.sees("#attention", "Nothing needs you now");
  const { sessions } = await second.call("sessions.list");
  assert.deepEqual(sessions.map(({ sessionKey }) => sessionKey).sort(), ["b", "c", "d"]);
});

test("each kind of trouble has its count, its cause and its cure, on any screen", async (t) => {
  const gateway = await serve(t, REMOTE);
  const worker = await gateway.socket();
  const begin = async (sessionKey, owner = "ann") => {
    await gateway.call("chat.send", { sessionKey, message: "hello", owner, channel: "telegram" });
    return (await worker.call("worker.take", {})).turn;
  };
  await worker.call("worker.finish", { turn: await begin("telegram:5559795803"), reply: "Your refund is on its way." });
  const [reply] = (await worker.call("replies.take", {})).replies;
  await worker.call("replies.fail", { id: reply.id, permanent: true, error: "the bot was blocked" });
  const question = { turn: await begin("telegram:5559795804"), text: "Refund $500?", choices: ["yes", "no"] };
  const asked = worker.call("worker.ask", question);
  const longName = `${"long".repeat(40)}e${"\u0301".repeat(40)}`;
  await worker.call("worker.finish", {
    turn: await begin("telegram:5559795805", longName),
    error: "429",
    retryAfterMs: 600000,
  });
  await gateway.call("chat.send", { sessionKey: "slack:C1", message: "my invoice", agent: "billing" });

  const page = await open(t, gateway);
  for (const text of [
    "1 undelivered reply",
    "the bot was blocked",
    "1 open question",
    "1 pause",
    "1 agent with no worker",
  ]) {
    await page.sees("#attention", text);
  }
  await page.locator("#session").fill("telegram:5559795805");
  for (const [name, width, height] of [
    ["phone", 390, 800],
    ["short", 1366, 625],
    ["trouble", 1360, 860],
  ]) {
    await page.setViewportSize({ width, height });
    await page.sees("#work", "A message of");
    const sizes = await page.evaluate(() => ({
      overflow: document.documentElement.scrollWidth - innerWidth,
      isReadoutWide: document.querySelector("#readout").clientWidth > 300,
      isWorkWhole: document.querySelector("#work").clientHeight >= document.querySelector("#work li").clientHeight,
      cutNames: [...document.querySelectorAll(".session b .name span")].filter(
        (part) => part.scrollWidth > part.clientWidth,
      ).length,
    }));
    await page.shoot(name, name === "phone");
    assert.deepEqual(sizes, { overflow: 0, isReadoutWide: true, isWorkWhole: true, cutNames: 0 }, name);
  }

  await page.locator("#attention").getByRole("button", { name: "yes" }).dblclick();
  assert.equal((await asked).answer.choice, "yes");
  await page.button("Resend Your refund").click();
  await until(async () => (await gateway.call("lanes.list")).undelivered === 0);
  await page.button("End the pauses now").click();
  await until(async () => (await gateway.call("lanes.list")).pauses.length === 0);
  await page.button("Make a token for billing").click();
  await page.button("Make token").dblclick();
  const token = await page.getByLabel("The new token").inputValue();
  await page.shoot("tokens");
  assert.equal((await gateway.call("worker.take", { agent: "billing" }, token)).prompt, "my invoice");
  assert.equal((await gateway.call("tokens.list")).tokens.length, 1);
  await page.button("Revoke").dblclick();
  await page.button("Yes, revoke").click();
  await until(async () => (await gateway.call("server.info", {}, token)) === "denied");
  await page.button("Workers").click();
  await page.getByRole("row", { name: /^default 0 1 1$/ }).waitFor();
  await page.shoot("workers");
});

test("among 2,000 busy sessions, the run that is silent comes first", async (t) => {
  const settings = { diagnostics: { stuckSessionWarnMs: 10000 }, agents: { defaults: { maxConcurrent: 20 } } };
  const gateway = await serve(t, [...REMOTE, ...configured(t, settings)]);
  await sendAll(gateway, 2000, (id) => ({ sessionKey: `chat-${id}`, message: "hello", owner: `person-${id}` }));
  const worker = await gateway.socket();
  const { turns } = await worker.call("worker.takeMany", { limit: 20 });
  const silent = turns.pop();
  await worker.call("worker.progress", { turn: silent.turn, activity: "tool" });
  const beat = setInterval(() => turns.forEach(({ turn }) => worker.call("worker.progress", { turn })), 1000);
  t.after(() => clearInterval(beat));
  const page = await open(t, gateway);
  await page
    .locator("#row-0")
    .getByText(/in a tool call, silent for \d+ s/)
    .waitFor();
  assert.match(await page.locator("#row-0").innerText(), new RegExp(`${silent.sessionKey}\\s+of\\s+${silent.owner}`));
  await page.locator("#attention").getByText("1 stalled run").waitFor({ timeout: 60000 });
  await page.sees("#attention", silent.owner);
  await page.shoot("stalled");
  await page.button("Abort stalled run").click();
  clearInterval(beat);
  assert.equal((await worker.call("worker.watch", { turn: silent.turn })).reason, "cancel");
});

test("with 10,000 sessions the last can be reached, and only the rows in sight exist", async (t) => {
  const gateway = await serve(t, ["--agent", "exec", "--", "sleep", "60"]);
  await sendAll(gateway, 10000, (id) => ({ sessionKey: `chat-${id}`, message: "hello" }));
  const page = await open(t, gateway);
  await page.sees("#totals", "10,000 busy sessions");
  await page.locator("#scroller").press("End");
  await page.sees("#work", "waits for a slot in its lane");
  await page.shoot("many");
  assert.ok((await page.getByRole("option").count()) < 20);
  const gaps = await page.evaluate(async () => {
    const times = [];
    for (let frame = 0; frame < 240; frame++) {
      document.querySelector("#scroller").scrollTop -= 300;
      times.push(await new Promise(requestAnimationFrame));
    }
    return times
      .slice(1)
      .map((time, index) => time - times[index])
      .sort((one, other) => one - other);
  });
  t.diagnostic(
    `while scrolling, a frame takes ${gaps[119].toFixed(0)} ms at the median and ${gaps.at(-1).toFixed(0)} ms at most`,
  );
  await page.getByLabel("Filter sessions").fill("chat-4242");
  await page.getByRole("option", { name: "chat-4242" }).click();
  assert.equal(await page.locator("#session").inputValue(), "chat-4242");
});

test("it says when the gateway is frozen or drains", async (t) => {
  const gateway = await serve(t, ["--agent", "exec", "--", "sleep", "60"]);
  const page = await open(t, gateway);
  await page.say("work");
  await page.sees("#totals", "1 run");
  gateway.child.kill("SIGSTOP");
  await page.sees("#connection", "may be out of date");
  await page.sees("#attention", "It is unknown what needs you");
  gateway.child.kill("SIGCONT");
  await page.sees("#connection", "live");
  gateway.child.kill("SIGTERM");
  await page.sees("#connection", "draining");
});
