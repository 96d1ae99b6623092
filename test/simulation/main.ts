// npm run simulate -- --seeds N [--from FIRST] [--trace] [--without marker|version|token|sweep|shutdown]
import { parseArgs } from "node:util";
import { VIOLATIONS } from "./audit/audit.ts";
import { simulate } from "./simulate.ts";

const SAFEGUARDS = ["marker", "version", "token", "sweep", "shutdown"];
const options = {
  seeds: { type: "string", default: "100" },
  from: { type: "string", default: "1" },
  without: { type: "string" },
  trace: { type: "boolean" },
};
const { seeds, from, without, trace, ...unknown } = parseArgs({ options, strict: false }).values;
const areCounts = [seeds, from].every((count) => /^[1-9]\d{0,8}$/.test(count));
if (!areCounts || (without && !SAFEGUARDS.includes(without)) || Object.keys(unknown).length > 0) {
  console.error(
    `Usage: --seeds N [--from FIRST] [--trace] [--without ${SAFEGUARDS.join("|")}], with numbers from 1 on.`,
  );
  process.exit(2);
}

const totals = await simulate({
  seeds: Number(seeds),
  from: Number(from),
  without,
  trace: trace && console.log,
  onViolation: ({ seed, kind, what }) => console.log(`seed ${seed}: ${kind}: ${what}`),
});
for (const branch of totals.unreached) console.log(`no seed reached ${branch}`);
console.log(JSON.stringify(totals));
process.exitCode = VIOLATIONS.some((kind) => totals[kind] > 0) ? 1 : 0;
