// node shim.cjs connect|serve FOLDER [--local]
import { mkdirSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "../core/errors.ts";

async function main([script = "", command, path, ...flags]: string[]): Promise<void> {
  if (!path || (command !== "connect" && command !== "serve")) throw new Error("Usage: connect|serve FOLDER [--local]");
  const folder = resolve(path);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  process.chdir(folder);
  // Loaded on demand, so that `connect` stays small.
  if (command === "serve") await (await import("./wire/serve.ts")).serve(flags.includes("--local"), process.env);
  else await (await import("./wire/connect.ts")).connectToShim([script, "serve", folder, ...flags]);
}

main(process.argv.slice(1)).catch((error) => {
  console.error(messageOf(error));
  process.exit(1);
});
