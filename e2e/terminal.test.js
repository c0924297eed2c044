// The REPL at a real terminal, which tmux provides.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";

import { binary, folder, until } from "./gateway.js";

test("output leaves the line being typed alone, Esc stops, and Tab and Up complete it", async (t) => {
  const socket = join(folder(t), "tmux");
  const tmux = (...args) => execFileSync("tmux", ["-u", "-S", socket, ...args], { encoding: "utf8" });
  const shows = (pattern) => until(() => pattern.test(tmux("capture-pane", "-p")));
  tmux("new-session", "-d", "-x", "120", "-y", "60", `"${binary}"; echo "exit $?"; sleep 5`);
  await shows(/^main>/m);
  tmux("send-keys", "book a table", "Enter", "for four", "Enter", "/queue followup [ask]", "Enter", "half typed");
  await shows(/agent: .simulated. Done with "book a table", steered by "for four"/);
  await shows(/^main> half typed\nrun 2 is waiting for a person/m);
  tmux("send-keys", "Escape");
  await shows(/queue: Stopped the active run.\nmain> half typed$/m);
  tmux("send-keys", "C-u", "/ses", "Tab");
  await shows(/^main> \/session$/m);
  tmux("send-keys", "other", "Enter");
  await shows(/^other>$/m);
  tmux("send-keys", "Up");
  await shows(/^other> \/session other$/m);
  assert.equal(tmux("capture-pane", "-p").includes("half typed"), false);
  tmux("send-keys", "C-u", "/quit", "Enter");
  await shows(/^exit 0$/m);
});
