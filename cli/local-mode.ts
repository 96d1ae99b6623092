// Finds local mode's control plane, and starts it when there is none.
import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync, renameSync, statSync } from "node:fs";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { codeOf, messageOf } from "../core/errors.ts";
import { MiB, SECOND } from "../core/units.ts";
import { ALREADY_RUNNING, type Endpoint, type Home, homeIn, readEndpoint } from "../local/home.ts";
import { takeNotices } from "../local/notices.ts";
import { Failure } from "./failure.ts";
import type { Answer, Transport } from "./requests.ts";

const START_MS = 30 * SECOND;

/** A file that the build puts beside the CLI. */
export const bundled = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

export function localTransport(env: NodeJS.ProcessEnv): Transport {
  const home = homeIn(env);
  return async (path, request) => {
    const answer = (await ask(home, path, request)) ?? (await send(await startPlane(home, env), path, request));
    printNotices(home);
    return answer;
  };
}

export function printNotices(home: Home): void {
  for (const notice of takeNotices(home)) process.stderr.write(`berth: ${notice}\n`);
}

/** Not with `fetch`, whose loading takes longer than all the rest of a command. */
async function send(
  { url, token }: Endpoint,
  ...[path, { method, headers, body, signal }]: Parameters<Transport>
): Promise<Answer> {
  const sent = httpRequest(url + path, { method, signal, headers: { ...headers, authorization: `Bearer ${token}` } });
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    sent.on("response", resolve).on("error", reject).end(body),
  );
  const bytes = Buffer.concat(await response.toArray());
  const status = response.statusCode ?? 0;
  return {
    status,
    ok: status < 300,
    headers: { get: (name) => response.headers[name]?.toString() ?? null },
    text: async () => bytes.toString(),
    arrayBuffer: async () => bytes.buffer.slice(bytes.byteOffset, bytes.byteOffset + bytes.length),
  };
}

/** Returns nothing if no control plane is running. */
export async function ask(home: Home, path: string, request: Parameters<Transport>[1] = { headers: {} }) {
  const endpoint = readEndpoint(home);
  // A dead one's port may be anybody's by now.
  if (!endpoint || !isRunning(endpoint.pid)) return undefined;
  try {
    const response = await send(endpoint, path, { signal: AbortSignal.timeout(START_MS), ...request });
    return response.status === 401 ? undefined : response;
  } catch (error) {
    if (codeOf(error) === "ECONNREFUSED") return undefined;
    if (Object(error).cause?.name !== "TimeoutError") throw error;
    const advice = `If it stays so, end it with "kill -9 ${endpoint.pid}". That does not stop its jobs.`;
    throw new Error(`local mode's control plane is running, but it is silent. ${advice}`, { cause: error });
  }
}

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Several commands may do this at once. One control plane gets the lock, and all of them use that one. */
export async function startPlane(home: Home, env: NodeJS.ProcessEnv): Promise<Endpoint> {
  const stale = readEndpoint(home)?.token;
  let child: ChildProcess | undefined;
  let launchAt = 0;
  for (const deadline = Date.now() + START_MS; Date.now() < deadline; await sleep(10)) {
    const endpoint = readEndpoint(home);
    if (endpoint && endpoint.token !== stale) {
      // A spare one that is still loading would take the lock if the user stopped local mode straight away.
      if (child?.pid !== endpoint.pid) child?.kill();
      return endpoint;
    }
    if (child?.exitCode === ALREADY_RUNNING) {
      if (endpoint && (await ask(home, "/local/status"))) return endpoint;
      // The one that has the lock is still starting, or is on its way out.
      child = undefined;
      launchAt = Date.now() + SECOND;
    } else if (child && (child.exitCode ?? child.signalCode) !== null) {
      throw new Failure(`Local mode did not start: ${lastLine(home.log).replace(/^berth: /, "")}`);
    }
    if (Date.now() >= launchAt) child ??= launch(home, env);
  }
  throw new Failure(`Local mode did not start in ${START_MS / SECOND} s. Its log is ${home.log}.`);
}

function launch(home: Home, env: NodeJS.ProcessEnv): ChildProcess {
  const log = openLog(home);
  // A small young generation frees each megabyte of a transfer soon after it has passed. The old one is collected
  // once it has grown by a quarter, since V8 would otherwise let a burst of submissions multiply it.
  const memoryFlags = ["--max-semi-space-size=4", "--heap-growing-percent=25"];
  const args = [...memoryFlags, bundled("berth.js"), "local", "start", "--on-demand"];
  const child = spawn(process.execPath, args, {
    cwd: home.folder,
    env: { ...env, BERTH_HOME: home.folder },
    detached: true,
    stdio: ["ignore", log, log],
  });
  closeSync(log);
  child.unref();
  return child;
}

function openLog({ folder, log }: Home): number {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    if ((statSync(log, { throwIfNoEntry: false })?.size ?? 0) > 16 * MiB) renameSync(log, `${log}.old`);
    return openSync(log, "a", 0o600);
  } catch (error) {
    throw new Failure(`Local mode cannot use ${folder}: ${messageOf(error)}. Set BERTH_HOME to another folder.`);
  }
}

const lastLine = (file: string) => readFileSync(file, "utf8").trim().split("\n").at(-1) || `see ${file}`;
