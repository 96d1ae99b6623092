import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { SECOND } from "../../core/units.ts";

/** What one of the host's programs prints, or nothing where it is missing or fails. */
export function outputOf(program: string, ...args: string[]): Promise<string | undefined> {
  return promisify(execFile)(program, args, { timeout: 10 * SECOND }).then(
    ({ stdout }) => stdout,
    () => undefined,
  );
}
