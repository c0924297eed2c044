// The TypeScript client in another site's page, with a user's token.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { test } from "node:test";

import { blankPage } from "./browser.js";
import { serve } from "./gateway.js";

test("a page streams its answer, and is told why it cannot connect", async (t) => {
  const site = createServer(async ({ url }, response) => {
    const script =
      url.endsWith(".js") && (await readFile(join(import.meta.dirname, "../clients/typescript/dist", basename(url))));
    response.setHeader("content-type", script ? "text/javascript" : "text/html").end(script || "");
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close());
  const origin = `http://127.0.0.1:${site.address().port}`;
  const [allowing, refusing] = [await serve(t, ["--allow-origin", origin]), await serve(t)];
  const page = await blankPage(t);
  await page.goto(origin);
  const chat = (url, token) =>
    page.evaluate(
      async ([url, token]) => {
        const { connect } = await import("/browser.js");
        try {
          const queue = await connect(url, token, { retryTimeoutMs: 1000 });
          const pieces = [];
          for await (const text of queue.stream("s", "hello")) pieces.push(text);
          await queue.close();
          return pieces;
        } catch (error) {
          return `${error.name}: ${error.message}`;
        }
      },
      [url, token],
    );
  const pieces = await chat(allowing.url, await allowing.token("ann"));
  assert.deepEqual([pieces.length > 1, pieces.join("")], [true, '[simulated] Done with "hello".']);
  assert.match(await chat(allowing.url, "wrong"), /^Denied: /);
  assert.match(await chat(refusing.url, await refusing.token("ann")), /--allow-origin/);
});
