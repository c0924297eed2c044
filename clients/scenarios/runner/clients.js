// The client processes of one scenario, and the event log that they share.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export class Clients {
  /** By name. Each has `stderrText`, and `closed`, which resolves to its exit code and signal. */
  processes = new Map();
  #command;
  #directory;
  #logPath;
  #logDescriptor;

  /** `command` starts the interpreter of one language. */
  constructor(command, directory) {
    this.#command = command;
    this.#directory = directory;
    this.#logPath = join(directory, "events.log");
    // One file in append mode orders the events of all processes as they happened, which a pipe for each would not.
    this.#logDescriptor = openSync(this.#logPath, "a");
  }

  start(program, env) {
    const [executable, ...args] = this.#command;
    const child = spawn(executable, [...args, JSON.stringify(program)], {
      cwd: this.#directory,
      env: { ...process.env, ...env },
      stdio: ["ignore", this.#logDescriptor, "pipe"],
    });
    Object.assign(child, { stderrText: "", closed: once(child, "close") });
    child.stderr.on("data", (data) => (child.stderrText += data));
    this.processes.set(program.name, child);
  }

  readEvents() {
    return readFileSync(this.#logPath, "utf8").split("\n").slice(0, -1);
  }

  /** Ends each `wait` and `block` on that gate. */
  openGate(name) {
    writeFileSync(join(this.#directory, `${name}.gate`), "");
  }

  async killAll() {
    this.processes.forEach((child) => child.kill("SIGKILL"));
    await Promise.all(this.processes.values().map((child) => child.closed));
  }
}
