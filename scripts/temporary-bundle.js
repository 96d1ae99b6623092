// Bundles one of the repository's own programs for a single run. Packages stay outside the bundle.
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** A bundle in this folder finds the packages that it imports. */
const CACHE = join(import.meta.dirname, "../node_modules/.cache");

/** Returns the bundle's file, and a function that removes it. */
export async function temporaryBundle(entry, plugins = []) {
  const file = join(CACHE, `bundle-${randomUUID()}.mjs`);
  await build({
    entryPoints: [entry],
    outfile: file,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    sourcemap: "inline",
    sourcesContent: false,
    logLevel: "error",
    plugins,
  });
  return { file, remove: () => rmSync(file) };
}
