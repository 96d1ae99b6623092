// `npm start`: two jobs through the whole of local mode, in a home that is thrown away afterwards.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const env = { ...process.env, BERTH_HOME: mkdtempSync(join(tmpdir(), "berth-tour-")) };
const berth = (args, stdio) => spawnSync(process.execPath, ["dist/berth.js", ...args], { env, stdio }).status;

const stops = [
  ["A job that works.", ["run", "examples/hello.yml"], 0],
  [
    "A job whose child outgrows its memory. Its shell exits with 1, and Berth says why.",
    ["run", "examples/out-of-memory.yml"],
    137,
  ],
  ["What became of them.", ["ps", "-a"], 0],
];

// Ctrl-C ends the command that is running, and the clean-up below still happens.
process.on("SIGINT", () => {});
for (const [caption, args, expected] of stops) {
  console.log(`\n# ${caption}\n$ berth ${args.join(" ")}`);
  const status = berth(args, "inherit");
  if (status === expected) continue;
  console.error(`\nThat should have exited with ${expected}, and exited with ${status}.`);
  process.exitCode = 1;
  break;
}
berth(["local", "stop"], "ignore");
rmSync(env.BERTH_HOME, { recursive: true, force: true });
if (!process.exitCode) console.log("\nNow one of your own: npx berth run -- echo hi");
