// Runs one scenario through one client: node main.js SCENARIO INTERPRETER [ARGUMENT...]

import { mkdtempDisposableSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { Clients } from "./clients.js";
import { Gateway } from "./gateway.js";
import { FaultProxy } from "./proxy.js";
import { STEPS } from "./steps.js";

const STEP_TIMEOUT_MS = 60_000;

async function runStep(fixture, { do: name, ...parameters }) {
  fixture.lastFailure = undefined;
  const timeout = sleep(STEP_TIMEOUT_MS).then(() => {
    throw new Error(`no result within ${STEP_TIMEOUT_MS} ms`, { cause: fixture.lastFailure });
  });
  await Promise.race([STEPS[name](fixture, parameters), timeout]);
}

function printDiagnostics({ clients, gateway }) {
  console.error("Events:", clients.readEvents());
  clients.processes.forEach((child, name) => console.error(`Stderr of ${name}:\n${child.stderrText}`));
  console.error(`Gateway log:\n${gateway.log}`);
}

/** Returns whether every step passed. */
async function runScenario({ leaseMs, steps }, command) {
  using directory = mkdtempDisposableSync(join(tmpdir(), "queue-"));
  const gateway = new Gateway(directory.path, { leaseMs });
  const clients = new Clients(command, directory.path);
  const fixture = { leaseMs, gateway, clients, proxy: new FaultProxy(gateway), messages: new Map() };
  let index = -1;
  try {
    await gateway.start();
    await fixture.proxy.setMode("forward");
    for (index = 0; index < steps.length; index++) await runStep(fixture, steps[index]);
    return true;
  } catch (error) {
    console.error(`Step ${index} failed:`, steps[index], error);
    printDiagnostics(fixture);
    return false;
  } finally {
    await Promise.all([clients.killAll(), gateway.kill()]);
  }
}

const [path, ...command] = process.argv.slice(2);
process.exit((await runScenario(JSON.parse(readFileSync(path, "utf8")), command)) ? 0 : 1);
