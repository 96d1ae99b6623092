// Bundles everything into dist/. Each file is replaced whole, so a build does not disturb a Berth that is running.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { build } from "esbuild";
import writeFileAtomic from "write-file-atomic";

const { peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const functions = readdirSync("functions").filter((name) => existsSync(`functions/${name}/lambda.ts`));

// ssh2 looks for native helpers, and does without them.
const common = {
  external: ["cpu-features", "*.node"],
  bundle: true,
  platform: "node",
  // The AWS SDK's ES modules let a bundle leave out the commands that it never sends.
  mainFields: ["module", "main"],
  target: "node20",
  outdir: "dist",
  write: false,
  minifyWhitespace: true,
  minifySyntax: true,
  logLevel: "warning",
};
const commonjs = {
  format: "cjs",
  outExtension: { ".js": ".cjs" },
  supported: { "dynamic-import": false },
};
const results = await Promise.all([
  build({
    ...common,
    entryPoints: { berth: "cli/main.ts", client: "cli/index.ts", index: "index.ts", app: "infra/app.ts" },
    format: "esm",
    splitting: true,
    external: ["classic-level", "dynalite", ...Object.keys(peerDependencies), ...common.external],
    // Bundled CommonJS packages still call `require` for Node's own modules.
    banner: {
      js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);',
    },
    define: { __filename: "import.meta.filename", __dirname: "import.meta.dirname" },
  }),
  build({ ...common, ...commonjs, entryPoints: { shim: "shim/main.ts" } }),
  build({
    ...common,
    ...commonjs,
    entryPoints: Object.fromEntries(
      functions.map((name) => [`functions/${name}/index`, `functions/${name}/lambda.ts`]),
    ),
  }),
  build({
    ...common,
    entryPoints: ["web/index.html", "web/main.tsx", "web/main.css"],
    outdir: "dist/web",
    platform: "browser",
    target: "es2023",
    format: "esm",
    loader: { ".html": "copy" },
  }),
]);

const files = results.flatMap(({ outputFiles }) => outputFiles);
const shim = files.find(({ path }) => path.endsWith("shim.cjs"));
files.push({ path: resolve("dist/functions/link/shim.cjs"), contents: shim.contents });
for (const { path, contents } of files) {
  if (existsSync(path) && readFileSync(path).equals(contents)) continue;
  mkdirSync(dirname(path), { recursive: true });
  writeFileAtomic.sync(path, Buffer.from(contents), { mode: path.endsWith("berth.js") ? 0o755 : 0o644, fsync: false });
}
for (const entry of readdirSync("dist", { recursive: true, withFileTypes: true })) {
  const path = resolve(entry.parentPath, entry.name);
  // `npm run prepare` writes the types, which take too long to make in every build.
  const isOurs = !path.startsWith(resolve("dist/types") + sep);
  if (entry.isFile() && isOurs && !files.some((file) => file.path === path)) rmSync(path);
}
