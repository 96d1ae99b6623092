// Each program here signals itself, so that the signal comes at an exact moment.
import { spawnSync } from "node:child_process";
import { expect, it } from "vitest";

function run(program) {
  const source = `import { withCleanUp } from "./cli/signals.ts"; ${program}; console.log("went on");`;
  const { signal, stdout } = spawnSync(process.execPath, ["--import", "tsx", "--input-type=module", "-e", source]);
  return { signal, lines: String(stdout).trim().split("\n") };
}

const SIGNAL = `process.kill(process.pid, "SIGTERM")`;

it("cleans up and then ends the process, for a signal that comes just as the work ends", () => {
  const ending = run(`await withCleanUp(() => console.log("cleaned"), async () => ${SIGNAL})`);
  expect(ending).toEqual({ signal: "SIGTERM", lines: ["cleaned"] });
});

it("finishes the cleaning up before a signal that comes in the middle of it ends the process", () => {
  const ending = run(`await withCleanUp(() => { ${SIGNAL}; console.log("cleaned"); }, async () => {})`);
  expect(ending).toEqual({ signal: "SIGTERM", lines: ["cleaned"] });
});

it("leaves the ending to a program that handles the signal itself", () => {
  const ending = run(
    `process.on("SIGTERM", () => {}); await withCleanUp(() => console.log("cleaned"), async () => ${SIGNAL})`,
  );
  expect(ending).toEqual({ signal: null, lines: ["cleaned", "went on"] });
});

it("cleans up once more when work goes on after a signal that the program handles itself", () => {
  const work = `async () => { ${SIGNAL}; await new Promise((resolve) => setTimeout(resolve, 50)); console.log("worked"); }`;
  const ending = run(`process.on("SIGTERM", () => {}); await withCleanUp(() => console.log("cleaned"), ${work})`);
  expect(ending).toEqual({ signal: null, lines: ["cleaned", "worked", "cleaned", "went on"] });
});
