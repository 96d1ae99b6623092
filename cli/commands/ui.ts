import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import open from "open";
import { codeOf, messageOf } from "../../core/errors.ts";
import { type Home, homeIn } from "../../local/home.ts";
import type { Client } from "../client.ts";
import { usageError } from "../failure.ts";
import { printJson, tell, write } from "../render/text.ts";
import { SIGNALS } from "../signals.ts";
import { readTarget } from "../target.ts";
import { readPageKey, savePageKey, tokenFor } from "../ui/address.ts";
import { type PageRoutes, pageRoutes } from "../ui/routes.ts";
import { servePage } from "../ui/server.ts";

export async function ui(
  client: Client,
  env: NodeJS.ProcessEnv,
  options: { json?: boolean; admin?: boolean; open: boolean; port?: number },
): Promise<number> {
  const target = readTarget(env);
  const name = target ? `${target.stack}, ${target.region}` : "local mode";
  const scope = JSON.stringify([target?.url, target?.profile, !!options.admin]);
  const url = await serveAtLastAddress(pageRoutes(client.impatient(), name, tell), homeIn(env), scope, options.port);
  const stopped = Promise.race(SIGNALS.map((signal) => once(process, signal)));
  await (options.json ? printJson({ url }) : write(process.stdout, `${url}\n`));
  tell(`That is the page for ${name}. Keep the address to yourself. Ctrl-C stops it.`);
  if (options.open) await openPrivately(url, homeIn(env).folder);
  await stopped;
  return process.exit(0);
}

async function serveAtLastAddress(routes: PageRoutes, home: Home, scope: string, port?: number): Promise<string> {
  const key = readPageKey(home);
  const serveOn = (wanted: number) => servePage(routes, wanted, (taken) => tokenFor(key, scope, taken));
  const served = await serveOn(port ?? key.ports[scope] ?? 0).catch((error) => {
    if (port === undefined) return serveOn(0);
    const why = codeOf(error) === "EADDRINUSE" ? "it is in use, perhaps by another berth ui" : messageOf(error);
    throw usageError(`The page cannot have port ${port}: ${why}. Leave --port out for a free one.`);
  });
  // A second page beside the first must not take its place as the one that is remembered.
  await savePageKey(home, { ...key, ports: port ? key.ports : { [scope]: served.port, ...key.ports } });
  return served.url;
}

/** Any user can read a browser's arguments, so it is given a private file that leads to the page. */
async function openPrivately(url: string, folder: string): Promise<void> {
  const file = join(folder, `ui-${process.pid}.html`);
  try {
    writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0; url=${url}">`, { mode: 0o600 });
    process.on("exit", () => rmSync(file, { force: true }));
    await open(file);
  } catch {
    tell("No browser could be opened, so open the address yourself.");
  }
}
