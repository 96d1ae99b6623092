import { readFileSync } from "node:fs";
import { join } from "node:path";
import { link } from "../../adapters/ssh/link.ts";
import { systemClock as clock } from "../../core/clock.ts";

// The build puts the shim beside this bundle.
const shim = readFileSync(join(__dirname, "shim.cjs"), "utf8");

export const handler = (event: unknown) => link({ clock, shim }, event);
