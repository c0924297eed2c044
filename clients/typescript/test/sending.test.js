import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { connect, Denied, GiveUp, local, NoAnswer, Refused, RetryAfter, Unavailable } from "queue-client";

import { createDeferred, createTempDirectory, joinTexts, setUp } from "./support.js";

describe("sending and posting", { concurrency: 4, timeout: 120_000 }, () => {
  test("errors name their cause", async (t) => {
    const { gateway, queue, open } = await setUp(t);
    await assert.rejects(connect(gateway.url, "wrong"), Denied);
    const { token } = await queue.call("tokens.create", { owner: "ann", role: "user" });
    const ann = await open(gateway.url, token, { retryTimeoutMs: 300 });
    await assert.rejects(ann.send("bob:1", "a"), Denied);
    for (const size of [2 << 20, 5 << 20]) await assert.rejects(ann.send("ann:1", "x".repeat(size)), Refused);
    const sent = await ann.send("ann:1", "a");
    await sent.cancel();
    await assert.rejects(sent.reply(), (error) => error instanceof NoAnswer && error.reason === "cancelled");
    await gateway.kill();
    await assert.rejects(ann.send("ann:1", "b"), Unavailable);
  });

  test("messages sent together keep their order, and a bad one fails alone", async (t) => {
    const { queue } = await setUp(t);
    const modes = ["followup", "nonsense", "followup", "followup"];
    const results = await Promise.allSettled(modes.map((mode, number) => queue.send("s", `${number}`, { mode })));
    assert.match(results[1].reason.message, /nonsense/);
    const { waiting } = await queue.call("queue.list", { sessionKey: "s" });
    assert.equal(waiting.map(({ text }) => text).join(), "0,2,3");
  });

  test("after a lost answer a send gets in once, and an unsafe call is in doubt", async (t) => {
    const { proxy, proxied } = await setUp(t);
    proxy.dropResponseWith = '"results"';
    assert.equal((await proxied.send("s", "a")).status, "duplicate");
    proxy.dropResponseWith = '"token"';
    await assert.rejects(proxied.call("tokens.create", { owner: "ann", role: "user" }), { inDoubt: true });
    assert.deepEqual(
      [(await proxied.call("lanes.list")).waiting, (await proxied.call("tokens.list")).tokens.length],
      [1, 1],
    );
  });

  test("a stream ends with the whole answer", async (t) => {
    const { queue } = await setUp(t);
    queue.worker((turn) => (JSON.parse(turn.prompt).forEach((text) => turn.stream(text)), "one 🙂"));
    for (const pieces of [[], ["one"], ["one", " 🙂"], ["one \ud83d", "\ude42"]]) {
      assert.equal(await joinTexts(queue.stream("s", JSON.stringify(pieces))), "one 🙂");
    }
    assert.equal(await joinTexts(queue.stream("s", '["Searching"]')), "Searching\n\none 🙂");
  });

  test("a follower gets what it missed, and can answer a question after a restart", async (t) => {
    const { gateway, queue } = await setUp(t);
    queue.worker((turn) => turn.ask("Sure?", { choices: ["yes"] }));
    const sent = (await queue.send("s", "a")).reply();
    const replies = queue.follow("s");
    const question = (await replies.next()).value;
    await gateway.kill();
    await gateway.start();
    await queue.send("s", "YES", { answers: question.id });
    assert.deepEqual([question.choices, (await replies.next()).value.text, await sent], [["yes"], "yes", "yes"]);
    await replies.return();
  });

  test("a bridge is given a reply again until it returns or gives up", async (t) => {
    const { queue, errors } = await setUp(t);
    const [attempts, all] = [[], createDeferred()];
    const failures = [new RetryAfter(0), new Error("down"), undefined, new GiveUp("gone")];
    const bridge = queue.replies(({ text, attempt }) => {
      if (attempts.push(`${text}${attempt}`) === 4) all.resolve();
      if (failures[attempts.length - 1]) throw failures[attempts.length - 1];
    });
    queue.worker((turn) => turn.prompt);
    for (const text of "ab") await queue.send("s", text, { mode: "followup" });
    await all;
    await bridge.stop();
    assert.deepEqual([attempts.join(), errors], ["a1,a2,a3,b1", [failures[1]]]);
    assert.equal((await queue.call("replies.list")).replies[0].cause, "Error: gone");
  });

  test("a local gateway keeps its queue, and names why it cannot start", async (t) => {
    const state = createTempDirectory(t);
    for (const status of ["waiting", "duplicate"]) {
      const queue = await local({ state });
      assert.equal((await queue.send("s", "a", { id: "1" })).status, status);
      await queue.close();
    }
    await assert.rejects(local({ state, config: "missing.json5" }), /missing\.json5/);
  });

  test("a follower gets unseen replies when their first listing is lost", async (t) => {
    const { proxy, queue, open } = await setUp(t);
    queue.worker((turn) => turn.prompt);
    const { token } = await queue.call("tokens.create", { owner: "ann", role: "user" });
    const ann = await open(proxy.url, token);
    await queue.call("chat.wait", { sessionKey: "ann:1", runId: (await ann.send("ann:1", "unseen")).runId });
    proxy.dropResponseWith = '"newest"';
    const replies = ann.follow("ann:1");
    assert.deepEqual([(await replies.next()).value.text, proxy.dropResponseWith], ["unseen", undefined]);
    await replies.return();
  });

  test("a follower gets its owner's replies, even if one is lost on the way", async (t) => {
    const { proxy, queue, proxied, open } = await setUp(t);
    queue.worker((turn) => turn.prompt);
    const send = (text, owner) => queue.send("s", text, { owner, mode: "followup" });
    const { token } = await queue.call("tokens.create", { owner: "ann", role: "user", sessionPrefix: "s" });
    const ann = await open(proxy.url, token);
    const replies = ann.follow("s");
    await send("first", "ann");
    assert.equal((await replies.next()).value.text, "first");
    proxy.dropResponseWith = "second";
    await send("second", "ann");
    assert.equal((await replies.next()).value.text, "second");
    await replies.return();

    const heard = proxied.follow("s", { owner: "ann" }).next();
    await sleep(200);
    for (const owner of ["bob", "ann"]) await send(`for ${owner}`, owner);
    assert.equal((await heard).value.text, "for ann");
  });
});
