import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { connect } from "queue-client";

import { ADMIN_TOKEN, Gateway } from "../../scenarios/runner/gateway.js";
import { FaultProxy } from "../../scenarios/runner/proxy.js";

export { ADMIN_TOKEN };

export function createTempDirectory(t) {
  const path = mkdtempSync(join(tmpdir(), "queue-"));
  t.after(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  return path;
}

export async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A gateway's process, a client of it, and another client that connects through a proxy. */
export async function setUp(t, queueSettings) {
  const gateway = new Gateway(createTempDirectory(t), queueSettings);
  const [proxy, errors] = [new FaultProxy(gateway), []];
  await gateway.start();
  await proxy.setMode("forward");
  const open = async (url, token = ADMIN_TOKEN, options = {}) => {
    const queue = await connect(url, token, { drainMs: 200, onError: (error) => errors.push(error), ...options });
    t.after(() => queue.close());
    return queue;
  };
  const [queue, proxied] = [await open(gateway.url), await open(proxy.url)];
  t.after(() => Promise.all([proxy.setMode("refuse"), gateway.kill()]));
  return { gateway, proxy, queue, proxied, open, errors };
}

/** A promise with its `resolve`. */
export function createDeferred() {
  const { promise, resolve } = Promise.withResolvers();
  return Object.assign(promise, { resolve });
}

export async function joinTexts(texts) {
  return (await Array.fromAsync(texts)).join("");
}
