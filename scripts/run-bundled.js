// Runs a TypeScript program as one bundle: node scripts/run-bundled.js ENTRY [ARGUMENTS]
//
// Berth ships as bundles, and its code is slower under tsx. The planner takes about three times as long there.
import { pathToFileURL } from "node:url";
import { temporaryBundle } from "./temporary-bundle.js";

// The program then sees only its own arguments.
const [entry] = process.argv.splice(2, 1);
const { file, remove } = await temporaryBundle(entry);
process.on("exit", remove);
// The bundle is gone by the time that anyone reads a stack trace, so a trace has to name the source.
process.setSourceMapsEnabled(true);
await import(pathToFileURL(file));
