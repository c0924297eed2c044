import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, statSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, test } from "node:test";

import { binary, folder, run, serve, until } from "./gateway.js";

const REMOTE = ["--agent", "remote"];
const s = { sessionKey: "s" };

describe("the API", { concurrency: 4 }, () => {
  test("a message is sent once, and its reply can be awaited after the end", async (t) => {
    const { call } = await serve(t, ["--agent", "exec", "--", "tr", "a-z", "A-Z"]);
    const { runId, status } = await call("chat.send", { ...s, message: "hello", idempotencyKey: "k" });
    assert.equal(status, "started");
    for (let time = 0; time < 2; time++) assert.equal((await call("chat.wait", { ...s, runId })).reply, "HELLO");
    const again = await call("chat.send", { ...s, message: "hello", idempotencyKey: "k" });
    assert.deepEqual(
      [again.runId, again.status, again.outcome, again.reply],
      [runId, "duplicate", "completed", "HELLO"],
    );
    assert.equal((await call("chat.wait", { ...s, runId })).status, "completed");
    assert.match((await call("chat.send", { ...s, message: "/queue" })).reply, /mode steer/);
    assert.equal(await call("chat.wait", { ...s, runId: "none" }), "not_found");
  });

  test("what waits is listed apart from runs, in pages, and can be changed", async (t) => {
    const { call } = await serve(t, REMOTE);
    const send = async (message) => (await call("chat.send", { ...s, message, mode: "followup" })).runId;
    const [a, b, c, d] = [await send("a"), await send("b"), await send("c"), await send("d")];
    const { turn } = await call("worker.take");
    await call("queue.edit", { ...s, runId: b, message: "B" });
    await call("queue.front", { ...s, runId: d });
    assert.equal((await call("chat.abort", { ...s, runId: c })).dropped, 1);
    assert.deepEqual(
      (await call("queue.list", s)).waiting.map(({ text }) => text),
      ["d", "B"],
    );
    assert.equal((await call("chat.wait", { ...s, runId: b, timeoutMs: 10 })).status, "timeout");
    await call("sessions.hold", { sessionKey: "held" });
    assert.equal((await call("chat.send", { sessionKey: "held", message: "x" })).reason, "held");
    const first = await call("sessions.list", { limit: 1 });
    assert.deepEqual([first.sessions[0].active[0].items[0].runId, first.sessions[0].waiting.length], [a, 2]);
    assert.equal((await call("sessions.list", { cursor: first.nextCursor })).sessions[0].sessionKey, "held");
    assert.deepEqual(await call("chat.abort", s), {
      aborted: true,
      dropped: 2,
      text: "Stopped the active run and 2 waiting items.",
    });
    await call("worker.finish", { turn, reply: "" });
    assert.equal((await call("chat.wait", { ...s, runId: a })).reason, "stop");
  });

  test("a user sees and cancels only their own work, and a worker only works", async (t) => {
    const { call, token, socket, post, url, state } = await serve(t, REMOTE);
    const [ann, bob, worker] = [await token("ann"), await token("bob"), await token("w", "worker")];
    const [anns, bobs] = [await socket(ann), await socket(bob)];
    await bobs.call("events.subscribe");
    const { runId } = await anns.call("chat.send", { ...s, message: "private", idempotencyKey: "k" });
    const { turn } = await call("worker.take", {}, worker);
    await call("chat.send", { ...s, message: "the admin's" });
    assert.equal(await call("chat.abort", { ...s, runId }, bob), "denied");
    assert.equal(await call("chat.wait", { ...s, runId }, bob), "not_found");
    assert.equal((await call("chat.abort", s, bob)).dropped, 0);
    assert.deepEqual(
      [(await call("sessions.list", {}, bob)).sessions, (await call("queue.list", s, bob)).waiting],
      [[], []],
    );
    assert.equal(await call("chat.abort", { ...s, owner: "ann" }, bob), "denied");
    for (const method of ["tokens.list", "sessions.reset", "worker.take"])
      assert.equal(await call(method, {}, bob), "denied");
    assert.equal(await call("sessions.list", {}, worker), "denied");
    await call("worker.progress", { turn, text: "for ann" }, worker);
    await call("worker.finish", { turn, reply: "for ann" }, worker);
    await until(() =>
      ["event", "stream", "reply"].every((kind) => anns.received.some(({ method }) => method === kind)),
    );
    assert.equal((await bobs.call("sessions.list")) && bobs.received.filter(({ method }) => method).length, 0);
    assert.equal((await call("chat.send", { ...s, message: "mine", idempotencyKey: "k" }, bob)).status, "waiting");
    assert.equal((await call("chat.abort", { ...s, owner: "bob" })).dropped, 1);
    const { id } = (await call("tokens.list")).tokens.find(({ owner }) => owner === "bob");
    await Promise.all([once(bobs, "close"), call("tokens.revoke", { id })]);
    assert.deepEqual([(await post("{}", bob)).status, (await fetch(`${url}/metrics`)).status], [401, 401]);
    assert.equal((await post("{}", ann, { origin: "http://elsewhere.example" })).status, 403);
    await assert.rejects(socket("wrong"), /401/);
    for (const file of ["admin-token", "queue.db"]) assert.equal(statSync(join(state, file)).mode & 0o777, 0o600);
  });

  test("bad requests get errors that name the cause", async (t) => {
    const { post, call } = await serve(t);
    const error = async (body) =>
      (await (await post(typeof body === "string" ? body : JSON.stringify(body))).json()).error;
    const send = (params) => error({ jsonrpc: "2.0", id: 1, method: "chat.send", params });
    for (const body of ["{", "[".repeat(100000)]) assert.equal((await error(body)).code, -32700);
    for (const body of [[], { id: 1, method: "x" }, Array(21).fill({})]) assert.equal((await error(body)).code, -32600);
    assert.match((await error({ jsonrpc: "2.0", id: 1, method: "chat.sned" })).message, /did you mean chat.send/);
    assert.match((await send({ message: "x" })).message, /sessionKey is missing/);
    assert.match((await send({ ...s, message: "x", mode: "colect" })).message, /did you mean collect/);
    assert.match((await send({ ...s, message: "x", thraed: "t" })).message, /no parameter thraed/);
    const onSlack = (method, more) =>
      error({ jsonrpc: "2.0", id: 1, method, params: { ...s, ...more, channel: "slack" } });
    for (const method of ["sessions.hold", "sessions.resume", "sessions.reset", "queue.list"])
      assert.match((await onSlack(method)).message, /no parameter channel/);
    assert.match((await onSlack("queue.remove", { runId: "a" })).message, /no parameter channel/);
    assert.equal(await onSlack("sessions.settings"), undefined);
    assert.match((await send({ ...s, message: "x".repeat(2 ** 20 + 1) })).message, /queue.maxTextBytes/);
    assert.equal((await post("x".repeat(2 ** 22 + 1))).status, 413);
    assert.equal((await post(JSON.stringify({ jsonrpc: "2.0", method: "lanes.list" }))).status, 204);
    assert.equal((await call("lanes.list")).sessions, 0);
  });

  test("slow and greedy clients harm nobody else", async (t) => {
    const { url, call, token, socket } = await serve(t, REMOTE);
    const silent = connect(new URL(url).port, "127.0.0.1").resume();
    silent.write("POST /rpc HTTP/1.1\r\n");
    const greedy = await token("greedy");
    const sockets = await Promise.all(Array.from({ length: 64 }, () => socket(greedy)));
    await assert.rejects(socket(greedy), /429/);
    const { runId } = await call("chat.send", { ...s, message: "x" }, greedy);
    const wait = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "chat.wait", params: { ...s, runId } });
    for (let number = 0; number < 256; number++) sockets[number % 64].send(wait);
    await until(async () => (await call("server.info", {}, greedy)) === "busy");
    assert.equal((await call("chat.send", { sessionKey: "other", message: "x" })).status, "waiting");
    await once(silent, "close");
  });

  test("a worker that vanishes interrupts its run, and its late calls change nothing", async (t) => {
    const { call, socket } = await serve(t, REMOTE);
    const vanish = async (ws, sessionKey) => {
      const { runId } = await call("chat.send", { sessionKey, message: "a" });
      const { turn } = await (ws?.call ?? call)("worker.take");
      ws?.terminate();
      return { sessionKey, runId, turn };
    };
    for (const { turn, ...sent } of [await vanish(await socket(), "a"), await vanish(undefined, "b")]) {
      assert.equal((await call("chat.wait", sent)).status, "interrupted");
      assert.equal(await call("worker.finish", { turn, reply: "late" }), "not_found");
    }
    assert.equal((await call("lanes.list")).lanes[0].inUse, 0);
  });

  test("a worker can watch for an abort and report a rate limit", async (t) => {
    const { call } = await serve(t, REMOTE);
    await call("chat.send", { ...s, message: "a" });
    await call("worker.finish", {
      turn: (await call("worker.take")).turn,
      error: "429",
      retryAfterMs: 100,
      scope: "lane",
    });
    const { turn, prompt } = await call("worker.take");
    const [watched] = await Promise.all([call("worker.watch", { turn }), call("chat.abort", s)]);
    assert.deepEqual([prompt, watched], ["a", { aborted: true, reason: "stop" }]);
  });

  test("after a kill, what waited runs and what was seen is left to the caller", async (t) => {
    const seenFile = join(folder(t), "seen");
    const first = await serve(t, ["--agent", "exec", "--", "sh", "-c", 'touch "$0"; sleep 5', seenFile]);
    const send = async (message) => ({ ...s, runId: (await first.call("chat.send", { ...s, message })).runId });
    const [seen, waiting] = [await send("seen"), await send("waiting")];
    await until(() => existsSync(seenFile));
    first.child.kill("SIGKILL");
    await first.child.exited;
    const { call } = await serve(t, ["--agent", "exec", "--", "cat"], first.state);
    assert.equal((await call("chat.wait", waiting)).reply, "waiting");
    assert.equal((await call("chat.wait", seen)).status, "interrupted");
    assert.deepEqual(
      (await call("interrupted.list")).messages.map(({ text }) => text),
      ["seen"],
    );
    await call("interrupted.retry", seen);
    assert.equal((await call("chat.wait", seen)).reply, "seen");
  });

  test("users get neither the admin's token, the agent's stderr nor sessions outside their prefix", async (t) => {
    const script = 'echo "${QUEUE_TOKEN-hidden}" >&2; exit 1';
    const state = folder(t);
    writeFileSync(join(state, "admin-token"), "secret");
    const args = ["--agent", "exec", "--", "sh", "-c", script];
    const { call, url } = await serve(t, args, state, undefined, { QUEUE_TOKEN: "secret" });
    const { token } = await call("tokens.create", { owner: "ann", role: "user", sessionPrefix: "ann:" });
    assert.equal(await call("chat.send", { sessionKey: "bob:1", message: "x" }, token), "denied");
    const sent = {
      sessionKey: "ann:1",
      runId: (await call("chat.send", { sessionKey: "ann:1", message: "x" }, token)).runId,
    };
    assert.equal((await call("chat.wait", sent, token)).error, "the agent failed, and the gateway's log has the cause");
    assert.match((await call("chat.wait", sent)).error, /it said: hidden$/);
    const client = run(t, binary, ["--connect", url], { QUEUE_TOKEN: token });
    client.stdin.end("/admin on\n/session bob:1\n/queue\n");
    assert.deepEqual(await client.exited, [0, null]);
    assert.match(client.output, /acts only as "ann"[^]*begin with "ann:"[^]*queue: Queue settings/);
    const repl = run(t, binary, ["--connect", (await serve(t)).url, "--state", state]);
    await until(() => repl.output.includes("set QUEUE_TOKEN"));
  });

  test("a revoked worker takes nothing, a seam can be asked again, and a pause can be ended", async (t) => {
    const { call, token } = await serve(t, REMOTE);
    const parked = call("worker.take", {}, await token("w", "worker"));
    await call("tokens.revoke", { id: (await call("tokens.list")).tokens[0].id });
    await call("chat.send", { ...s, message: "a" });
    assert.equal(await parked, "denied");
    await call("worker.finish", { turn: (await call("worker.take")).turn, error: "429", retryAfterMs: 1e9 });
    await call("lanes.unpause");
    const { turn } = await call("worker.take");
    await call("chat.send", { ...s, message: "b" });
    const seam = async (idempotencyKey) => (await call("worker.seam", { turn, idempotencyKey })).steer?.prompt;
    assert.deepEqual([await seam("1"), await seam("1"), await seam("2")], ["b", "b", undefined]);
  });

  test("a turn that no worker took before a shutdown runs at the next start", async (t) => {
    const first = await serve(t, ["--drain-timeout", "0", ...REMOTE]);
    const { runId } = await first.call("chat.send", { ...s, message: "unseen" });
    first.child.kill("SIGTERM");
    await first.child.exited;
    const { call } = await serve(t, ["--agent", "exec", "--", "cat"], first.state);
    assert.equal((await call("chat.wait", { ...s, runId })).reply, "unseen");
  });

  test("the configuration reloads, metrics count, and SIGTERM drains", async (t) => {
    const config = join(folder(t), "queue.json5");
    writeFileSync(config, "{}");
    const { call, child, url, admin } = await serve(t, ["--config", config, ...REMOTE]);
    writeFileSync(config, "{ agents: { defaults: { maxConcurrent: 7 } } }");
    await until(async () => (await call("lanes.list")).lanes[0].cap === 7);
    writeFileSync(config, "{ queue: { lanez: 1 } }");
    await until(() => child.output.includes("did you mean lanes?"));
    const { runId } = await call("chat.send", { ...s, message: "a" });
    const { turn } = await call("worker.take");
    const metrics = await (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${admin}` } })).text();
    for (const line of ['queue_lane_cap{lane="main"} 7', 'queue_wait_seconds_count{lane="main"} 1'])
      assert.ok(metrics.includes(line), metrics);
    assert.equal((await fetch(`${url}/healthz`)).status, 200);
    const waited = call("chat.wait", { ...s, runId });
    child.kill("SIGTERM");
    await until(async () => (await fetch(`${url}/healthz`)).status === 503);
    assert.equal(await call("chat.send", { sessionKey: "late", message: "b" }), "shutdown");
    await call("worker.finish", { turn, reply: "done" });
    assert.deepEqual([(await waited).reply, await child.exited], ["done", [0, null]]);
  });

  test("the REPL works as a client, and a stop outlasts a lost connection", async (t) => {
    const first = await serve(t, REMOTE);
    const repl = run(t, binary, ["--connect", first.url, "--state", first.state]);
    repl.stdin.write("/queue followup\na\nb\nc\n");
    await until(async () => (await first.call("lanes.list")).waiting === 3);
    await first.call("worker.finish", { turn: (await first.call("worker.take")).turn, reply: "first answer" });
    await until(() => repl.output.includes("agent: first answer"));
    first.child.kill("SIGKILL");
    await until(() => repl.output.includes("connection is lost"));
    repl.stdin.end("/stop\n");
    const { call } = await serve(t, REMOTE, first.state, new URL(first.url).host);
    assert.deepEqual(await repl.exited, [0, null]);
    assert.match(repl.output, /queue: Stopped/);
    assert.equal((await call("lanes.list")).sessions, 0);
  });
});
