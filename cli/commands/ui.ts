import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import open from "open";
import { homeIn } from "../../local/home.ts";
import type { Client } from "../client.ts";
import { plain, printJson, write } from "../render/text.ts";
import { readTarget } from "../target.ts";
import { pageRoutes } from "../ui/routes.ts";
import { servePage } from "../ui/server.ts";

const say = (message: string) => void process.stderr.write(`berth: ${plain(message)}\n`);

export async function ui(
  client: Client,
  env: NodeJS.ProcessEnv,
  options: { json?: boolean; open: boolean; port?: number },
): Promise<number> {
  const target = readTarget(env);
  const name = target ? `${target.stack}, ${target.region}` : "local mode";
  const url = await servePage(pageRoutes(client.impatient(), name, say), options.port ?? 0);
  const stopped = Promise.race(["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => once(process, signal)));
  await (options.json ? printJson({ url }) : write(process.stdout, `${url}\n`));
  say(`That is the page for ${name}. Keep the address to yourself. Ctrl-C stops it.`);
  if (options.open) await openPrivately(url, homeIn(env).folder);
  await stopped;
  return process.exit(0);
}

/** Any user can read a browser's arguments, so it is given a private file that leads to the page. */
async function openPrivately(url: string, folder: string): Promise<void> {
  const file = join(folder, `ui-${process.pid}.html`);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0; url=${url}">`, { mode: 0o600 });
    process.on("exit", () => rmSync(file, { force: true }));
    await open(file);
  } catch {
    say("No browser could be opened, so open the address yourself.");
  }
}
