// Installs the dependencies, unless those of this very lockfile are in place.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const packagesIn = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")).packages : {});
const installed = packagesIn("node_modules/.package-lock.json");
const isMissing = ([path, { version, optional }]) => path !== "" && !optional && installed[path]?.version !== version;

if (Object.entries(packagesIn("package-lock.json")).some(isMissing)) {
  console.error("Installing dependencies…");
  // Every native part comes prebuilt, so nothing needs a compiler or Python.
  const flags = ["--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  execFileSync("npm", ["ci", ...flags], { stdio: ["ignore", 2, 2] });
}
