// Opens the console in headless Chromium. Screenshots go to target/screenshots.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";

import { chromium } from "playwright-core";

const executablePath =
  process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];

export async function blankPage(t) {
  const browser = await chromium.launch({ executablePath, args });
  t.after(() => browser.close());
  return browser.newPage({ viewport: { width: 1360, height: 860 } });
}

/** The test fails if the page throws, or loads anything from elsewhere. */
export async function open(t, { url, admin }, token = admin) {
  const page = await blankPage(t);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => line.text().includes("Content Security") && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  t.after(() => assert.deepEqual(faults, []));
  page.shoot = (name, fullPage = false) =>
    page.screenshot({ path: join(import.meta.dirname, `../target/screenshots/${name}.png`), fullPage });
  page.sees = (selector, text) => page.locator(selector).getByText(text).first().waitFor();
  page.button = (name) => page.getByRole("button", { name }).first();
  page.say = async (text) => {
    await page.locator("#message").fill(text);
    await page.locator("#message").press("Enter");
  };
  await page.goto(`${url}/${token ? `#token=${token}` : ""}`);
  if (token) await page.sees("#settings", "Mode");
  return page;
}

/** A way to the gateway that can lose its answers, or be cut. */
export async function link(t, gateway) {
  const way = { admin: gateway.admin, losesAnswers: false, isCut: false };
  const sockets = new Set();
  const server = createServer((near) => {
    if (way.isCut) return near.destroy();
    const far = connect(new URL(gateway.url).port, "127.0.0.1");
    near.pipe(far);
    far.on("data", (data) => way.losesAnswers || near.write(data));
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => [near, far].forEach((end) => end.destroy()));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  way.url = `http://127.0.0.1:${server.address().port}`;
  way.cut = () => {
    Object.assign(way, { isCut: true, losesAnswers: false });
    sockets.forEach((socket) => socket.destroy());
  };
  t.after(() => server.close() && way.cut());
  return way;
}

/** From left to right, where the tracks have the colour that the legend gives to `kind`. */
export function painted(page, kind) {
  return page.evaluate((kind) => {
    const wanted = getComputedStyle(document.querySelector(`#legend .${kind}`)).color;
    const canvas = document.querySelector("canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const places = [];
    for (let at = 0; at < data.length; at += 4) {
      if (wanted === `rgb(${data[at]}, ${data[at + 1]}, ${data[at + 2]})`) places.push((at / 4) % canvas.width);
    }
    return places.sort((one, other) => one - other);
  }, kind);
}
