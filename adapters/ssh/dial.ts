// Opens an SSH connection, through any jump hosts, and says exactly which hop failed and why.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import type { Duplex } from "node:stream";
import ssh2, { type AnyAuthMethod, type Client, type ServerHostKeyAlgorithm } from "ssh2";
import { Unreachable } from "../../control/ports/services.ts";
import { codeOf, messageOf } from "../../core/errors.ts";
import { addressOf, type Hop } from "../../core/host/ssh.ts";
import { formatDuration, SECOND } from "../../core/units.ts";
import type { Target } from "./request.ts";

const timing = {
  connectMs: 10 * SECOND,
  /** A login takes half a dozen round trips, and a bad link can make each last seconds. */
  loginMs: 60 * SECOND,
  keepaliveMs: 5 * SECOND,
  keepalivesMissed: 4,
};

const ALGORITHMS: ServerHostKeyAlgorithm[] = [
  "ssh-ed25519",
  "ecdsa-sha2-nistp256",
  "ecdsa-sha2-nistp384",
  "ecdsa-sha2-nistp521",
  "rsa-sha2-512",
  "rsa-sha2-256",
];

/** How the message of a failed login goes on after the hop's address. `berth attach` tells the failures apart by these. */
export const loginFailures = {
  noKeyAccepted: "accepted none of the keys",
  closed: "closed the connection",
  protocol: "failed over SSH",
} as const;

type Route = Omit<Target, "installId">;

export interface Session {
  client: Client;
  /** The key that each hop showed. */
  hostKeys: string[];
  /** Settles with the cause when the connection ends. */
  ended: Promise<Unreachable>;
  close(): void;
}

/** `logins` has each hop's own session. */
export async function dial(target: Route): Promise<Session & { logins: Session[] }> {
  const logins: Session[] = [];
  const close = () => {
    for (const login of logins) login.close();
  };
  for (const [index, hop] of target.hops.entries()) {
    try {
      const via = logins.at(-1)?.client;
      logins.push(await logIn(hop, via ? await forward(via, hop) : await reach(hop), target));
    } catch (error) {
      close();
      const subject = `${index < target.hops.length - 1 ? "the jump host " : ""}${addressOf(hop)}`;
      throw new Unreachable(`${subject} ${messageOf(error)}`, error instanceof Unreachable ? error.fault : "network");
    }
  }
  const last = logins.at(-1);
  if (!last) throw new Error("A target has at least one hop.");
  return {
    ...last,
    logins,
    hostKeys: logins.flatMap(({ hostKeys }) => hostKeys),
    ended: Promise.race(logins.map(({ ended }) => ended)),
    close,
  };
}

const networkFaults: Record<string, string> = {
  ECONNREFUSED: "refused the connection: is sshd running, on that port?",
  ENOTFOUND: "is not a name that resolves",
  EHOSTUNREACH: "cannot be reached: there is no route to it",
  ABORT_ERR: `did not answer in ${formatDuration(timing.connectMs)}`,
};

async function reach({ hostname, port }: Hop): Promise<Duplex> {
  const socket = connect({ host: hostname, port, noDelay: true });
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(timing.connectMs) });
    return socket;
  } catch (error) {
    socket.on("error", () => {}).destroy();
    const code = String(codeOf(error));
    // A laptop with no network cannot resolve names either.
    const isOurs = ["ENETUNREACH", "ENETDOWN", "EAI_AGAIN", "ENOTFOUND"].includes(code);
    throw new Unreachable(networkFaults[code] ?? `cannot be reached (${code})`, isOurs ? "ours" : "network");
  }
}

function forward(via: Client, { hostname, port }: Hop): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    const fail = (cause: string) => reject(new Error(`cannot be reached from its jump host: ${cause}`));
    const timer = setTimeout(fail, 2 * timing.connectMs, "no answer came");
    via.forwardOut("127.0.0.1", 0, hostname, port, (error, channel) => {
      clearTimeout(timer);
      if (error) fail(error.message);
      else resolve(channel);
    });
  });
}

function logIn(hop: Hop, sock: Duplex, { privateKeys, agent }: Route): Promise<Session> {
  const username = hop.user;
  const methods: AnyAuthMethod[] = hop.keys.map((name) => ({
    type: "publickey",
    username,
    key: privateKeys[name] ?? "",
  }));
  if (agent) methods.push({ type: "agent", username, agent });
  const isPinned = (algorithm: string) =>
    hop.hostKeys.some((key) => key.startsWith(algorithm.replace(/^rsa-.*/, "ssh-rsa")));
  const client = new ssh2.Client();
  let shown = "";
  let agentFailed = false;

  return new Promise((resolve, reject) => {
    const ended = new Promise<Unreachable>((end) => {
      const fail = (cause: Unreachable) => {
        reject(cause);
        end(new Unreachable(`${addressOf(hop)} ${cause.message}`, cause.fault));
        close();
      };
      // One reset can be reported twice, so this listener stays. After an agent's error the next method is tried.
      client.on("error", (error) => {
        if (error.level === "agent") agentFailed = true;
        else fail(loginFault(hop, shown, agentFailed, error));
      });
      client.on("close", () => fail(new Unreachable(loginFailures.closed)));
    });
    const close = () => {
      client.end();
      sock.destroy();
    };
    client.on("ready", () => resolve({ client, hostKeys: [shown], ended, close }));
    client.connect({
      sock,
      username,
      authHandler: methods,
      readyTimeout: timing.loginMs,
      keepaliveInterval: timing.keepaliveMs,
      keepaliveCountMax: timing.keepalivesMissed,
      algorithms: { serverHostKey: ALGORITHMS.toSorted((a, b) => Number(isPinned(b)) - Number(isPinned(a))) },
      // It must not be async: the library takes any promise for a yes.
      hostVerifier: (key: Buffer) => {
        shown = `${key.toString("latin1", 4, 4 + key.readUInt32BE(0))} ${key.toString("base64")}`;
        return hop.hostKeys.length === 0 || hop.hostKeys.includes(shown);
      },
    });
  });
}

function loginFault(hop: Hop, shown: string, agentFailed: boolean, error: Error & { level?: string }): Unreachable {
  if (shown && hop.hostKeys.length > 0 && !hop.hostKeys.includes(shown)) {
    const change = `${fingerprint(shown)} in place of ${hop.hostKeys.map(fingerprint).join(" or ")}`;
    const remedy =
      "take the old key out of known_hosts (ssh-keygen -R) and host_key, and run: berth apply -f FILE --accept-new-keys";
    return new Unreachable(
      `has a changed host key, ${change}, so Berth did not log in. If you expected the change, ${remedy}`,
      "login",
    );
  }
  if (error.level !== "client-authentication") return new Unreachable(`${loginFailures.protocol}: ${error.message}`);
  if (agentFailed)
    return new Unreachable("needs a key from ssh-agent, which does not answer: apply its fleet file again", "ours");
  return new Unreachable(`${loginFailures.noKeyAccepted} for user ${hop.user}: check user and identity_file`, "login");
}

function fingerprint(key: string): string {
  const digest = createHash("sha256")
    .update(Buffer.from(key.split(" ")[1] ?? "", "base64"))
    .digest("base64");
  return `SHA256:${digest.replace(/=+$/, "")}`;
}
