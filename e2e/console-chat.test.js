// The console's side panel: each click does one thing, to the session that is named, and no reply is lost.

import assert from "node:assert/strict";
import { test } from "node:test";

import { link, open } from "./browser.js";
import { serve, until } from "./gateway.js";

const REMOTE = ["--agent", "remote"];

async function withWorker(t) {
  const gateway = await serve(t, REMOTE);
  const worker = await gateway.socket();
  const take = async () => (await worker.call("worker.take", {})).turn;
  const waiting = async () =>
    (await gateway.call("queue.list", { sessionKey: "main" })).waiting.map(({ text }) => text);
  return { gateway, worker, take, waiting };
}

test("a double click cancels one message, the focus stays, and the list has more", async (t) => {
  const { gateway, worker, take, waiting } = await withWorker(t);
  await gateway.call("settings.set", { mode: "followup", cap: 100 });
  await gateway.call("chat.sendMany", {
    messages: Array.from({ length: 61 }, (_, id) => ({ sessionKey: "main", message: `m${id}` })),
  });
  const turn = await take();
  const page = await open(t, gateway);
  await page.button("Cancel 1. m1").dblclick({ delay: 100 });
  // Two slow clicks on one spot.
  await page.button(/^Cancel 2\. m3$/).click();
  await page.waitForTimeout(900);
  await page.mouse.down();
  await page.mouse.up();
  await page.button(/^Cancel 3\. m5$/).press("Enter");
  await until(async () => !(await waiting()).includes("m5"));
  await until(() => page.evaluate(() => document.activeElement.ariaLabel === "Runs and waiting messages"));
  assert.deepEqual((await waiting()).slice(0, 4), ["m2", "m4", "m6", "m7"]);
  assert.equal((await worker.call("worker.progress", { turn })).aborted, false);
  await page.button("Show more: 7 are not listed").click();
  await page.sees("#work", "57. m60");
});

test("with no session, or one that is refused, nothing can be stopped", async (t) => {
  const { gateway, worker, take } = await withWorker(t);
  const { token } = await gateway.call("tokens.create", { owner: "ann", role: "user" });
  const page = await open(t, gateway, token);
  assert.equal(await page.locator("#session").inputValue(), "ann:main");
  await page.say("work");
  const turn = await take();
  await page.button("Abort run").waitFor();
  for (const [name, says] of [
    ["", "Name a session"],
    ["bob:main", "That session is refused"],
  ]) {
    await page.locator("#session").fill(name);
    await page.sees("#settings", says);
    await page.button("Stop").click({ force: true });
    assert.equal(await page.locator("#work button").count(), 0);
  }
  assert.equal((await worker.call("worker.progress", { turn })).aborted, false);
  await page.locator("#session").fill("ann:main");
  await page.button("Stop").click();
  await page.sees("#notice", "Stopped the active run.");
  await page.locator("#session").fill("ann:other");
  await until(async () => (await page.locator("#notice").innerText()) === "");
});

test("a send whose answer is lost runs once, and replies that came meanwhile are whole", async (t) => {
  const { gateway, worker, take, waiting } = await withWorker(t);
  const way = await link(t, gateway);
  const page = await open(t, way);
  way.losesAnswers = true;
  await page.say("pay 1000");
  const turn = await take();
  way.cut();
  await page.sees("#connection", "reconnecting");
  await page.say("pay 1000");
  const long = `${"word ".repeat(3000)}the end`;
  await worker.call("worker.say", { turn, text: "Looking into it." });
  await worker.call("worker.finish", { turn, reply: long });
  way.isCut = false;
  await page.sees("#transcript", "the end");
  const texts = () => page.locator("#transcript .text").allTextContents();
  assert.deepEqual([await texts(), await waiting()], [["pay 1000", "Looking into it.", long], []]);

  // A bridge takes this one, while another session is chosen and the link is cut again.
  await page.say("more");
  const next = await take();
  await page.locator("#session").fill("other");
  way.cut();
  await worker.call("worker.finish", { turn: next, reply: "Second." });
  while ((await gateway.call("lanes.list")).replies > 0) {
    await worker.call("replies.ack", { ids: (await worker.call("replies.take", {})).replies.map(({ id }) => id) });
  }
  way.isCut = false;
  await page.locator("#session").fill("main");
  await page.sees("#transcript", "Second.");
  await page.button("Light / dark").click();
  await page.locator("#session").fill("kept");
  await page.reload();
  assert.deepEqual(
    [await page.locator("#session").inputValue(), await page.locator("html").getAttribute("data-theme")],
    ["kept", "dark"],
  );
  await page.locator("#session").fill("main");
  await page.sees("#transcript", "Second.");
  assert.deepEqual(await texts(), ["pay 1000", long, "more", "Second."]);
});

test("a question has buttons, the admin sees why a run failed, and text stays text", async (t) => {
  const { gateway, worker, take } = await withWorker(t);
  const markup = "<img src=x onerror=alert(1)>";
  const page = await open(t, gateway);
  await page.locator("#session").fill(markup);
  await page.say(markup);
  const turn = await take();
  await worker.call("worker.progress", { turn, text: `streamed ${markup}` });
  await page.sees("#transcript", `streamed ${markup}`);
  const asked = worker.call("worker.ask", { turn, text: "Go ahead?", choices: [markup, "no"] });
  await page.locator("#transcript").getByRole("button", { name: markup }).click();
  assert.equal((await asked).answer.choice, markup);
  await worker.call("worker.finish", { turn, error: `no credit ${markup}` });
  await page.sees("#transcript", `The cause: no credit ${markup}`);
  await page.sees("#readout", `no credit ${markup}`);
  assert.deepEqual([await page.locator("img").count(), await page.locator("#transcript button").count()], [0, 0]);
});

test("a run can be aborted after its number has been used again", async (t) => {
  const first = await serve(t, REMOTE);
  const page = await open(t, first);
  await page.say("before");
  const before = await (await first.socket()).call("worker.take", {});
  await page.button(`Abort run ${before.run}`).waitFor();
  first.child.kill("SIGKILL");
  await first.child.exited;
  const second = await serve(t, REMOTE, undefined, new URL(first.url).host, { QUEUE_TOKEN: first.admin });
  await second.call("chat.send", { sessionKey: "main", message: "after" });
  const worker = await second.socket();
  const after = await worker.call("worker.take", {});
  assert.equal(after.run, before.run);
  await page.sees("#transcript", "The queue no longer knows of it.");
  await page.button(`Abort run ${after.run}`).click();
  assert.equal((await worker.call("worker.watch", { turn: after.turn })).reason, "cancel");
});

test("nothing of one sign-in stays for the next", async (t) => {
  const gateway = await serve(t, REMOTE);
  const page = await open(t, gateway, "");
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await page.sees("#login", "That token is not valid.");
  await page.keyboard.type(`${gateway.admin}\n`);
  await page.sees("#settings", "Mode");
  await page.say("the admin's secret");
  await page.sees("#totals", "1 waiting");

  const [earlier, later] = await Promise.all(
    ["ann", "bob"].map((owner) => gateway.call("tokens.create", { owner, role: "user" })),
  );
  for (const { token, owner } of [earlier, later]) {
    await page.evaluate((token) => (location.hash = `token=${token}`), token);
    await page.sees("#account", owner);
    assert.equal(page.url(), `${gateway.url}/`);
    assert.doesNotMatch(await page.locator("body").innerText(), /secret|busy session|is number 1|Tokens/);
  }
  await gateway.call("tokens.revoke", { id: earlier.id });
  await page.say("still here");
  await page.sees("#work", "still here");
  await gateway.call("tokens.revoke", { id: later.id });
  await page.sees("#login", "That token has been revoked");
  await page.keyboard.type(`${gateway.admin}\n`);
  await page.button("Sign out").click();
  await page.getByLabel("Token").waitFor();
  await page.reload();
  await page.getByLabel("Token").waitFor();
});
