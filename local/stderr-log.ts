import { format } from "node:util";
import type { Log } from "../control/ports/services.ts";

const entry = (level: string) => (message: string, fields: Record<string, unknown>) => {
  const line = { level, message, timestamp: new Date().toISOString(), ...fields };
  console.error(JSON.stringify(line, (_, value) => (value instanceof Error ? format(value) : value)));
};

/** The same JSON lines as the stack's, but never on stdout, which belongs to `--json`. */
export const stderrLog: Log = { info: entry("INFO"), warn: entry("WARN"), error: entry("ERROR") };
