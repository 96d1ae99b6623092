import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { runInThisContext } from "node:vm";

/**
 * Gives a function's handler, which loads its bundle when it is first called. The bundle has variables of its own, and
 * what it prints goes to `onLine`.
 */
export function bundled(folder, variables, onLine) {
  let handler;
  const load = () => {
    const filename = join(folder, "index.cjs");
    const stdout = Object.create(process.stdout, { write: { value: (line) => onLine(String(line)) ?? true } });
    const own = {
      env: { value: { ...process.env, ...variables } },
      stdout: { value: stdout },
      stderr: { value: stdout },
    };
    const module = { exports: {} };
    const run = runInThisContext(
      `(function (process, module, exports, require, __dirname) {${readFileSync(filename, "utf8")}\n})`,
      { filename },
    );
    run(Object.create(process, own), module, module.exports, createRequire(filename), folder);
    return module.exports.handler;
  };
  return (event) => {
    handler ??= load();
    return handler(structuredClone(event), { getRemainingTimeInMillis: () => 900_000 });
  };
}
