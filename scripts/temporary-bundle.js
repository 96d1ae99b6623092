// Bundles one of the repository's own programs for a single run. Packages stay outside the bundle.
import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** A bundle in this folder finds the packages that it imports. */
const CACHE = join(import.meta.dirname, "../node_modules/.cache");

/** Returns the bundle's file, and a function that removes it. */
export async function temporaryBundle(entry, plugins = []) {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    logLevel: "error",
    write: false,
    plugins,
  });
  mkdirSync(CACHE, { recursive: true });
  const file = join(CACHE, `bundle-${randomUUID()}.mjs`);
  writeFileSync(file, outputFiles[0].contents);
  return { file, remove: () => rmSync(file) };
}
