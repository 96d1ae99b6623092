// Runs a TypeScript program as one bundle: node scripts/run-bundled.js ENTRY [ARGUMENTS]
//
// Berth ships as bundles, and its code is slower under tsx. The planner takes about three times as long there.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

// A bundle in this folder finds the packages that it imports.
const cache = join(import.meta.dirname, "../node_modules/.cache");
mkdirSync(cache, { recursive: true });
const folder = mkdtempSync(join(cache, "bundle-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

// The program then sees only its own arguments.
const [entry] = process.argv.splice(2, 1);
const outfile = join(folder, "main.mjs");
await build({ entryPoints: [entry], outfile, bundle: true, packages: "external", platform: "node", format: "esm" });
await import(pathToFileURL(outfile));
