// npm run simulate. docs/simulation.md says how to read what it prints.
import { Command, InvalidArgumentError, Option } from "commander";
import { counted } from "../../core/units.ts";
import { VIOLATIONS } from "./audit/audit.ts";
import { BRANCHES } from "./branches.ts";
import { simulate } from "./simulate.ts";

const SAFEGUARDS = ["marker", "version", "token", "sweep", "shutdown"];

function count(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("It must be a whole number, from 1 on.");
  return Number(text);
}

const { trace, ...options } = new Command("npm run simulate --")
  .option("--seeds <count>", "how many seeds to run", count, 100)
  .option("--from <seed>", "the first seed", count, 1)
  .option("--trace", "print each event, after its time in seconds")
  .addOption(new Option("--without <safeguard>", "take a safeguard away, so that seeds must fail").choices(SAFEGUARDS))
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

const totals = await simulate({
  ...options,
  trace: trace && console.log,
  onViolation: ({ seed, kind, what }) => console.log(`seed ${seed}: ${kind}: ${what}`),
});
const violations = VIOLATIONS.reduce((sum, kind) => sum + totals[kind], 0);
console.log(
  `The audit found ${counted(violations, "violation")} in ${counted(totals.seeds, "seed")}. ` +
    `Of ${BRANCHES.length} rare branches, no seed reached the ${totals.unreached.length} that "unreached" lists.`,
);
console.log(JSON.stringify(totals));
process.exitCode = violations > 0 ? 1 : 0;
