// The CLI's own connection into a running job: see core/protocol/attach.ts.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Channel } from "../../adapters/ssh/shim-connection.ts";
import { Unreachable } from "../../control/ports/services.ts";
import { INSTANCE_USER } from "../../core/capacity/user-data.ts";
import { settlesWithin, systemClock } from "../../core/clock.ts";
import { addressOf } from "../../core/host/ssh.ts";
import { type Access, ATTACH_GREETING, CAUSE_HEADER } from "../../core/protocol/attach.ts";
import { SECOND } from "../../core/units.ts";
import { homeIn, readEndpoint } from "../../local/home.ts";
import { readLine } from "../../transfer/streams.ts";
import type { Client } from "../client.ts";
import { bundled } from "../local-mode.ts";
import { SILENCE_MS } from "../outages.ts";

const GREETING_MS = 30 * SECOND;
const PING_MS = 1 * SECOND;

/** sshd drops some logins when many come at once. Each of these is spread by chance, so that they do not meet again. */
const REDIAL_MS = [200, 500, 1 * SECOND, 2 * SECOND];

export class Tunnel {
  /** Settles with the cause when it ends. */
  readonly ended: Promise<Unreachable>;
  readonly #channel: Channel;
  readonly #session: ClientHttp2Session;

  private constructor(channel: Channel) {
    this.#channel = channel;
    const stream = Duplex.from({ readable: channel.stdout, writable: channel.stdin }).on("error", () => {});
    this.#session = connect("http://job", { createConnection: () => stream }).on("error", () => {});
    this.ended = channel.ended.finally(() => this.close());
  }

  static async open(client: Client, jobId: string, env: NodeJS.ProcessEnv): Promise<Tunnel> {
    const key = await newKey();
    const access = await client.access(jobId, key.public);
    const channel = await (access.hops.length > 0 ? overSsh(access, key.private, env) : onThisMachine(access, env));
    const greeted = (async () => {
      // A login shell may print anything first.
      for (let line: string | undefined = ""; !line.endsWith(ATTACH_GREETING); ) {
        line = await readLine(channel.stdout);
        if (line === undefined) throw await channel.ended;
      }
    })();
    try {
      if (!(await settlesWithin(systemClock, GREETING_MS, greeted))) throw new Unreachable("its host did not answer");
      await greeted;
      return new Tunnel(channel);
    } catch (error) {
      channel.close();
      throw error;
    }
  }

  /** `accepted` rejects with the cause if the host refuses. The stream can be written to before then. */
  request(path: string): { stream: ClientHttp2Stream; accepted: Promise<void> } {
    const stream = this.#session.request({ ":method": "POST", ":path": path }).on("error", () => {});
    const closed = new Promise<never>((_, reject) =>
      stream.on("close", () => reject(new Error("the connection to the job dropped"))),
    );
    const accepted = Promise.race([once(stream, "response"), closed]).then(([headers]) => {
      if (headers[":status"] !== 200) throw new Error(decodeURIComponent(headers[CAUSE_HEADER]));
    });
    return { stream, accepted };
  }

  /** Until the tunnel ends, tells when the host stops answering and when it answers again. SSH gives up much later. */
  async watch(onChange: (isAnswering: boolean) => void): Promise<void> {
    const session = this.#session;
    while (!session.destroyed) {
      const answer = new Promise((resolve) => session.ping(resolve));
      if (!(await settlesWithin(systemClock, SILENCE_MS, answer))) {
        onChange(false);
        const error = await answer;
        if (!error) onChange(true);
      }
      await sleep(PING_MS, undefined, { ref: false });
    }
  }

  close(): void {
    this.#session.destroy();
    this.#channel.close();
  }
}

/** The key is never written to disk. ECDSA, since the library makes an Ed25519 key that cannot be read once in 250 tries. */
async function newKey() {
  const { private: secret, public: shown } = (await import("ssh2")).default.utils.generateKeyPairSync("ecdsa", {
    bits: 256,
  });
  return { private: secret, public: shown.trim() };
}

async function onThisMachine({ attemptId }: Access, env: NodeJS.ProcessEnv): Promise<Channel> {
  const home = homeIn(env);
  const { dockerHost } = readEndpoint(home) ?? {};
  const child = spawn(process.execPath, [bundled("shim.cjs"), "enter", home.shim, attemptId], {
    env: { ...env, DOCKER_HOST: dockerHost },
  });
  child.stdin.on("error", () => {});
  const ended = text(child.stderr).then((complaint) => new Unreachable(complaint.trim() || "the job has ended"));
  return { stdin: child.stdin, stdout: child.stdout, ended, close: () => child.stdin.destroy() };
}

async function overSsh(access: Access, privateKey: string, env: NodeJS.ProcessEnv): Promise<Channel> {
  const [{ dial, loginFailures }, { exec }] = await Promise.all([
    import("../../adapters/ssh/dial.ts"),
    import("../../adapters/ssh/link.ts"),
  ]);
  const hops = access.hops.map((hop) => ({ ...hop, keys: ["shortLived"] }));
  const refusal = access.hops.at(-1)?.refusal;
  if (refusal) throw new Unreachable(`its host could not be given a key for you: ${refusal}`, "login");
  // A jump host that runs no commands cannot be given the key, but may know one of the user's own.
  const refused = access.hops.filter((hop) => hop.refusal);
  const agent = (refused.length > 0 && env.SSH_AUTH_SOCK) || undefined;
  for (let tries = 0; ; tries++) {
    try {
      // sshd runs the key's own command, whatever is asked for.
      return await exec(await dial({ hops, privateKeys: { shortLived: privateKey }, agent }), "true", systemClock);
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      const [subject, wasRefused] = error.message.split(` ${loginFailures.noKeyAccepted}`);
      if (wasRefused) {
        const cause = refused.find((hop) => subject?.endsWith(addressOf(hop)))?.refusal;
        const why = cause ? `the key could not be added (${cause}), and ssh-agent has no key that works there` : NEEDS;
        throw new Unreachable(`${subject} did not accept your short-lived key: ${why}`, "login");
      }
      const wasDropped = [loginFailures.closed, loginFailures.protocol].some((words) => error.message.includes(words));
      const pauseMs = wasDropped ? REDIAL_MS[tries] : undefined;
      if (pauseMs === undefined)
        throw new Unreachable(
          `from this machine, ${error.message}${hops[0]?.user === INSTANCE_USER ? ". The stack's clientCidrs must include your address" : ""}`,
          error.fault,
        );
      await sleep(pauseMs * (1 + Math.random()));
    }
  }
}

const NEEDS = "the host must run OpenSSH 7.8 or later, and read ~/.ssh/authorized_keys";
