// What the control plane has to tell its user. It runs in the background, so the next command prints it.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Home } from "./home.ts";

/** Each notice is a file, so that a command that takes one cannot lose another that is being added. */
export function leaveNotice(home: Home, name: string, message: string): void {
  mkdirSync(home.notices, { recursive: true, mode: 0o700 });
  writeFileSync(join(home.notices, name), message, { mode: 0o600 });
}

/** Returns the notices that no command has taken yet. */
export function takeNotices(home: Home): string[] {
  const messages: string[] = [];
  try {
    for (const name of readdirSync(home.notices)) {
      const message = readFileSync(join(home.notices, name), "utf8");
      // An empty file is still being written.
      if (!message) continue;
      messages.push(message);
      rmSync(join(home.notices, name));
    }
  } catch {
    // There has never been a notice, or another command is taking them too.
  }
  return messages;
}
