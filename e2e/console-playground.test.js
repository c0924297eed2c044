// The console as a way to learn the queue.

import assert from "node:assert/strict";
import { test } from "node:test";

import { open, painted } from "./browser.js";
import { serve, until } from "./gateway.js";

const shows = async (page, kind) => (await painted(page, kind)).length > 0;

test("it shows steers, merges, aborts and failures, in light and dark", async (t) => {
  const gateway = await serve(t);
  const page = await open(t, gateway);
  await gateway.call("chat.send", { sessionKey: "ops", message: "[fail]" });
  await page.say("Book a table for tonight");
  await page.say("For four, actually");
  await until(async () => (await shows(page, "steer")) && shows(page, "fail"));
  await page.getByLabel("collect").check();
  await until(async () => (await gateway.call("server.info")).settings.mode === "collect");
  for (const message of ["a", "b"]) await gateway.call("chat.send", { sessionKey: "family", message });
  await until(() => shows(page, "merge"));
  await page.waitForTimeout(1000);
  await gateway.call("chat.send", { sessionKey: "family", message: "c", mode: "interrupt" });
  await until(() => shows(page, "abort"));
  await page.getByLabel("steer").check();
  await page.getByLabel("Arrivals").fill("1.5");
  await page.waitForTimeout(7000);
  await page.say("[ask] Pay the deposit");
  await page.locator("#transcript").getByRole("button", { name: "yes" }).waitFor();
  await page.waitForTimeout(2000);
  await page.shoot("light");
  await page.emulateMedia({ colorScheme: "dark" });
  await until(() => shows(page, "run"));
  await page.shoot("dark");
});

test("it explains the mode in force, wherever that was set", async (t) => {
  const gateway = await serve(t);
  const page = await open(t, gateway);
  await gateway.call("settings.set", { mode: "followup" });
  await page.sees("#lesson", "a turn of its own, in order. (The mode is configured.)");
  await page.say("/queue collect");
  await page.sees("#lesson", "then share one turn. (The mode is the session's override.)");
  await page.sees("#settings", "Mode collect (the session's override)");
  await page.getByLabel("interrupt").check();
  await page.sees("#settings", "Mode interrupt");
});

test("a flood looks different under each policy", async (t) => {
  const gateway = await serve(t);
  await gateway.call("settings.set", { mode: "followup" });
  const page = await open(t, gateway);
  await page.sees("#playground", "Up to 20 may wait in a session.");
  for (const [drop, mark] of [
    ["summarize", "summary"],
    ["old", "drop"],
    ["new", "refuse"],
  ]) {
    await page.locator("#session").fill(`flood-${drop}`);
    await page.getByLabel("Filter sessions").fill(`flood-${drop}`);
    await page.getByLabel("Overflow").selectOption(drop);
    await page.sees("#settings", `drop ${drop}`);
    await page.button("Flood").click();
    await page.sees(".session", /2\d waiting/);
    const marks = await until(async () => {
      const counts = await Promise.all(
        ["summary", "drop", "refuse", "abort"].map(async (kind) => (await shows(page, kind)) && kind),
      );
      return counts.includes(mark) && counts.filter(Boolean);
    });
    assert.deepEqual(marks, [mark]);
  }
  await page.getByLabel("Filter sessions").fill("");
  await page.waitForTimeout(500);
  await page.shoot("floods");
});
