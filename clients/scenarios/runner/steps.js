// The steps of a scenario. Each is given the fixture and its own JSON object.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { ADMIN_TOKEN } from "./gateway.js";

/** Polls until `check` no longer throws. The runner's timeout reports `fixture.lastFailure`. */
async function retryUntilPassing(fixture, check) {
  for (;;) {
    try {
      return await check();
    } catch (error) {
      fixture.lastFailure = error;
      await sleep(10);
    }
  }
}

export const STEPS = {
  async startClient(fixture, { name, via, env = {}, waitUntilReady = true, ...program }) {
    const { gateway, proxy, clients } = fixture;
    const substituted = JSON.parse(JSON.stringify(env).replaceAll("$PROXY_PORT", proxy.port));
    const urls = [via ?? "gateway"].flat().map((target) => ({ gateway, proxy })[target].url);
    clients.start({ ...program, name, urls, token: ADMIN_TOKEN }, substituted);
    if (waitUntilReady) await STEPS.waitForEvent(fixture, { event: `${name} ready` });
  },

  signalClient({ clients }, { name, signal }) {
    clients.processes.get(name).kill(signal);
  },

  openGate({ clients }, { gate }) {
    clients.openGate(gate);
  },

  async send({ gateway, messages }, { text, session = "s", mode = "followup" }) {
    const { runId } = await gateway.call("chat.send", { sessionKey: session, message: text, mode });
    messages.set(text, { sessionKey: session, runId });
  },

  startGateway: ({ gateway }) => gateway.start(),

  killGateway: ({ gateway }, { signal }) => gateway.kill(signal),

  reloadGateway(fixture, { leaseMs }) {
    fixture.leaseMs = leaseMs;
    fixture.gateway.writeConfig({ leaseMs });
  },

  setProxyMode: ({ proxy }, { mode }) => proxy.setMode(mode),

  dropResponse({ proxy }, { containing }) {
    proxy.dropResponseWith = containing;
  },

  replaceInResponses({ proxy }, { from, to }) {
    assert.equal(from.length, to.length, "a replacement must keep the length of its WebSocket frame");
    proxy.replacement = [from, to];
  },

  sleep: ({ leaseMs }, { leases }) => sleep(leases * leaseMs),

  waitForEvent(fixture, { event }) {
    return retryUntilPassing(fixture, () => assert(fixture.clients.readEvents().includes(event)));
  },

  /** Waits for a response that the proxy forwards from now on, or with `earlier` at any time. */
  waitForResponse(fixture, { containing, earlier }) {
    const start = earlier ? 0 : fixture.proxy.responses.length;
    return retryUntilPassing(fixture, () => assert(fixture.proxy.responses.includes(containing, start)));
  },

  waitForDroppedResponse(fixture) {
    return retryUntilPassing(fixture, () => assert.equal(fixture.proxy.dropResponseWith, undefined));
  },

  waitForResult(fixture, { method, result }) {
    const check = async () => assert.partialDeepStrictEqual(await fixture.gateway.call(method), result);
    return retryUntilPassing(fixture, check);
  },

  async expectOutcome({ gateway, messages }, { text, errorMatches, repeatReply = 1, ...expected }) {
    const outcome = await gateway.call("chat.wait", { ...messages.get(text), timeoutMs: 600_000 });
    if (expected.reply) expected.reply = expected.reply.repeat(repeatReply);
    assert.partialDeepStrictEqual(outcome, expected);
    if (errorMatches) assert.match(outcome.error, new RegExp(errorMatches));
  },

  /** Compares all events so far, except `ready`. */
  expectEvents({ clients }, { events }) {
    const actual = clients.readEvents().filter((event) => !event.endsWith(" ready"));
    assert.deepEqual(actual, events);
  },

  /** By default, stderr must be empty. */
  async expectExit({ clients }, { name, code = null, signal = null, stderrMatches = "^$" }) {
    const child = clients.processes.get(name);
    assert.deepEqual(await child.closed, [code, signal]);
    assert.match(child.stderrText, new RegExp(stderrMatches));
  },

  expectGatewayLog({ gateway }, { containing, count }) {
    assert.equal(gateway.log.split("\n").filter((line) => line.includes(containing)).length, count);
  },

  expectProxyUnused({ proxy }) {
    assert.equal(proxy.connectionCount, 0);
  },
};
