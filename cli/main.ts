#!/usr/bin/env node
import { CommanderError } from "commander";
import { codeOf, messageOf } from "../core/errors.ts";
import { exitCodes, reportFailure } from "./failure.ts";
import { program } from "./program.ts";

const SIGPIPE_EXIT = 141;

const argv = process.argv.slice(2);
const takesWords = ["run", "check", "apply", "exec", "offers"].includes(
  argv.find((word) => !word.startsWith("-")) ?? "",
);
const split = takesWords && argv.includes("--") ? argv.indexOf("--") : argv.length;
const [args, words] = [argv.slice(0, split), argv.slice(split + 1)];

process.stdout.on("error", (error) => {
  if (codeOf(error) !== "EPIPE") process.stderr.write(`berth: cannot write the output: ${messageOf(error)}\n`);
  process.exit(codeOf(error) === "EPIPE" ? SIGPIPE_EXIT : exitCodes.berth);
});

try {
  const finish = (exitCode: number) => {
    process.exitCode = exitCode;
  };
  await program(process.env, words, finish).parseAsync(args, { from: "user" });
} catch (error) {
  // Commander prints its own errors, and also throws after --help.
  const exitCode = error instanceof CommanderError ? error.exitCode && exitCodes.usage : reportFailure(error);
  if (exitCode !== 0 && args.includes("--json")) console.log(JSON.stringify({ error: messageOf(error) }));
  process.exitCode = exitCode;
}
