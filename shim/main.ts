// node shim.cjs connect|serve|retire FOLDER [--local]
// node shim.cjs enter FOLDER ATTEMPT
import { mkdirSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "../core/errors.ts";

async function main([script = "", command, path, ...flags]: string[]): Promise<void> {
  if (!path) throw new Error("Usage: connect|serve|enter|retire FOLDER");
  const folder = resolve(path);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  process.chdir(folder);
  // Loaded on demand, so that `connect` stays small.
  switch (command) {
    case "connect":
      return (await import("./rpc/connect.ts")).connectToShim(script, ["serve", folder, ...flags]);
    case "serve":
      return (await import("./rpc/serve.ts")).serve(script, flags.includes("--local"), process.env);
    case "enter":
      return (await import("./attach/enter.ts")).enter(flags[0] ?? "", process.env);
    case "retire":
      return (await import("./rpc/retire.ts")).retire(process.env);
    default:
      throw new Error(`There is no command ${command}.`);
  }
}

main(process.argv.slice(1)).catch((error) => {
  console.error(messageOf(error));
  process.exit(1);
});
