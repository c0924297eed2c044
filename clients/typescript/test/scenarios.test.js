// Runs the scenarios that both clients share.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { globSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { promisify } from "node:util";

const SCENARIOS = join(import.meta.dirname, "../../scenarios");
const INTERPRETER = [process.execPath, join(import.meta.dirname, "interpreter.js")];

function runScenario(file, env = {}) {
  const args = [join(SCENARIOS, "runner/main.js"), join(SCENARIOS, file), ...INTERPRETER];
  return assert.doesNotReject(promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } }));
}

describe("scenarios", { concurrency: 4 }, () => {
  for (const file of globSync("*.json", { cwd: SCENARIOS })) test(file, () => runScenario(file));

  test("a standard WebSocket sends its close frame only after its reply handlers have stopped", () =>
    runScenario("reply-stops-when-responses-are-lost.json", { CLIENT_ENTRY: "../dist/browser.js" }));
});
