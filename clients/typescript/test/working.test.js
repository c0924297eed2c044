import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Denied, RetryAfter } from "queue-client";

import { ADMIN_TOKEN, createDeferred, setUp } from "./support.js";

const outcome = async (sending) => (await sending).outcome();

describe("working", { concurrency: 4, timeout: 120_000 }, () => {
  test("a turn has its messages, its memo and the reset mark", async (t) => {
    const { queue } = await setUp(t);
    const handle = async (turn) => {
      const data = [turn.messages[0].metadata, turn.memo, turn.reset].join();
      await turn.setMemo("kept");
      return { data };
    };
    queue.worker(handle, { agent: "billing" });
    const run = async () => (await outcome(queue.send("s", "a", { agent: "billing", metadata: 1 }))).data;
    assert.deepEqual([await run(), await run()], ["1,,false", "1,kept,false"]);
    await queue.call("sessions.reset", { sessionKey: "s" });
    assert.equal(await run(), "1,,true");
  });

  test("an abort ends a call that ignores its signal", async (t) => {
    const { queue, errors } = await setUp(t);
    const [started, caught] = [createDeferred(), createDeferred()];
    queue.worker((turn) => turn.tool(() => new Promise(started.resolve)).catch(caught.resolve));
    const sent = await queue.send("s", "a");
    await started;
    await queue.send("s", "/stop");
    assert.deepEqual([(await caught).reason, (await sent.outcome()).reason, errors], ["stop", "stop", []]);
  });

  test("a handler that fails, or gives what cannot be sent, fails its turn", async (t) => {
    const { queue } = await setUp(t);
    const answers = [Promise.reject(new Error("no")), 42, { data: 1n }, "x".repeat(5 << 20)];
    answers[0].catch(() => {});
    queue.worker((turn) => answers[turn.prompt]);
    for (const index in answers) assert.equal((await outcome(queue.send("s", index))).status, "failed");
  });

  test("a rate limit is tried again unless a tool ran", async (t) => {
    const { queue } = await setUp(t);
    queue.worker(async (turn) => {
      await Promise.all([turn.person(() => sleep(10)), turn[turn.prompt](() => {})]);
      if (turn.attempt === 1) throw new Error("a framework wraps it", { cause: new RetryAfter(10) });
    });
    assert.equal((await outcome(queue.send("s", "model"))).status, "completed");
    assert.equal((await outcome(queue.send("s", "tool"))).status, "failed");
  });

  test("waiting for a child or a person takes no slot", async (t) => {
    const { queue } = await setUp(t);
    const handle = async (turn) => {
      if (turn.prompt === "ask") return turn.ask("Sure?");
      if (turn.prompt === "parent") return (await Promise.all([turn.child("a"), turn.child("b")])).join();
      return turn.prompt.toUpperCase();
    };
    queue.worker(handle, { agent: "one", concurrency: 1 });
    await queue.send("first", "ask", { agent: "one" });
    assert.equal((await outcome(queue.send("second", "parent", { agent: "one" }))).reply, "A,B");
  });

  test("a steer that the handler never took gets a later turn", async (t) => {
    const { queue } = await setUp(t);
    const steer = createDeferred();
    queue.worker(async (turn) => {
      if (turn.prompt === "a") {
        steer.resolve(await queue.send("s", "b"));
        await Promise.race([turn.seam(), new Promise(setImmediate)]);
      }
      return turn.prompt;
    });
    await queue.send("s", "a");
    assert.equal((await outcome(steer)).reply, "b");
  });

  test("an onError that throws does not keep the turn or its slot", async (t) => {
    const { gateway, queue, open } = await setUp(t);
    const logError = t.mock.method(console, "error", () => {});
    const worker = await open(gateway.url, ADMIN_TOKEN, { onError: assert.ifError });
    worker.worker(() => Promise.reject(new Error("no")), { concurrency: 1 });
    for (const text of "ab") assert.equal((await outcome(queue.send("s", text))).status, "failed");
    assert.equal(logError.mock.callCount(), 2);
  });

  test("a reply handler that ignores its stop loses its slot, and its late success is acknowledged", async (t) => {
    const { proxy, queue, proxied, errors } = await setUp(t, { leaseMs: 3000 });
    const [started, stopped, posted, next] = Array.from({ length: 4 }, createDeferred);
    const post = ({ text, attempt }, { signal }) => {
      if (`${text}${attempt}` !== "a1") return next.resolve(text);
      signal.onabort = stopped.resolve;
      started.resolve();
      return posted;
    };
    proxied.replies(post, { concurrency: 1 });
    queue.worker((turn) => turn.prompt);
    for (const text of "ab") await queue.send("s", text, { mode: "followup" });
    await started;
    await proxy.setMode("refuse");
    await stopped;
    posted.resolve();
    await proxy.setMode("forward");
    assert.deepEqual([await next, errors.map((error) => error.reason)], ["b", ["lease_lost"]]);
  });

  test("a worker whose token may not work says so", async (t) => {
    const { gateway, queue, open } = await setUp(t);
    const { token } = await queue.call("tokens.create", { owner: "ann", role: "user" });
    await assert.rejects((await open(gateway.url, token)).worker(() => {}).done, Denied);
  });

  test("a close during a drain waits for the turns too", async (t) => {
    const { gateway, queue, open } = await setUp(t);
    const [worker, started] = [await open(gateway.url, ADMIN_TOKEN, { drainMs: 60_000 }), createDeferred()];
    worker.worker(() => (started.resolve(), sleep(300, "finished")));
    const sent = queue.send("s", "a");
    await started;
    await Promise.all([worker.drain(), worker.close()]);
    assert.equal((await outcome(sent)).reply, "finished");
  });

  test("an idle worker can stop while the gateway is away", async (t) => {
    const { gateway, queue } = await setUp(t);
    const worker = queue.worker(() => "done");
    await outcome(queue.send("s", "a"));
    await gateway.kill();
    await worker.stop();
    await assert.doesNotReject(worker.done);
  });
});
