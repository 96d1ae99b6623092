// What the user's own ssh would use to reach a host: ~/.ssh/config, the usual keys, known_hosts and the agent.
import { execFile } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import ssh2 from "ssh2";
import { messageOf } from "../core/errors.ts";
import type { Hop } from "../core/host/ssh.ts";
import { inputLimits } from "../core/limits.ts";
import { type Login, loginIn } from "../core/spec/fleet-file.ts";

const run = promisify(execFile);
const inSsh = (name: string) => join(homedir(), ".ssh", name);
const expanded = (path: string) => path.replace(/^(~|%d)(?=\/|$)/, homedir());

export class SshSettings {
  /** The keys that the hops use, by path. */
  readonly privateKeys: Record<string, string> = {};
  readonly agent: string | undefined;
  /** Relative paths start here. */
  readonly #folder: string;

  constructor(folder: string, env: NodeJS.ProcessEnv) {
    this.#folder = folder;
    this.agent = env.SSH_AUTH_SOCK || undefined;
  }

  /** The hops that lead to `login`, ending with it. Throws with the cause. */
  async route(login: Login, jump?: Login, depth = 1): Promise<Hop[]> {
    if (depth > inputLimits.hops) throw new Error(`it is more than ${inputLimits.hops} hops away`);
    const config = await configFor(login.hostname);
    const first = (key: string) => config.find(([name]) => name === key)?.[1];
    if (!jump && first("proxycommand"))
      throw new Error("~/.ssh/config gives it a ProxyCommand, and Berth can only use ProxyJump");

    const hostname = first("hostname") ?? login.hostname;
    const port = login.port ?? Number(first("port") ?? 22);
    const configured = config.flatMap(([name, value]) => (name === "identityfile" ? [value] : []));
    const usual = configured.length > 0 ? configured : ["id_ed25519", "id_ecdsa", "id_rsa"].map(inSsh);
    const knownHosts = first("userknownhostsfile")?.split(" ") ?? [inSsh("known_hosts")];
    const hop: Hop = {
      hostname,
      port,
      user: login.user ?? first("user") ?? userInfo().username,
      keys: login.identity_file
        ? this.#keys([login.identity_file], { mustBePrivate: true })
        : this.#keys(usual.filter((path) => existsSync(expanded(path)))),
      hostKeys: login.host_key
        ? [login.host_key]
        : await knownKeys(first("hostkeyalias") ?? (port === 22 ? hostname : `[${hostname}]:${port}`), knownHosts),
    };
    const jumps = jump ? [jump] : (first("proxyjump")?.replaceAll("ssh://", "").split(",").map(loginIn) ?? []);
    const before: Hop[] = [];
    for (const [index, one] of jumps.entries())
      before.push(...(await this.route(one, undefined, depth + 1)).slice(index === 0 ? 0 : -1));
    return [...before, hop];
  }

  /**
   * Returns those of the files that are usable private keys. A key with a passphrase is left to the agent. So is a public
   * key in ~/.ssh/config, which is how people choose one of the agent's keys.
   */
  #keys(paths: string[], { mustBePrivate = false } = {}): string[] {
    const causes: string[] = [];
    const usable = paths
      .map((path) => resolve(this.#folder, expanded(path)))
      .filter((path) => {
        const key = readKey(path);
        const parsed = ssh2.utils.parseKey(key);
        if (parsed instanceof Error && /passphrase/i.test(parsed.message)) {
          causes.push(`${path} has a passphrase, and no ssh-agent is running. Start one, and ssh-add the key`);
          return false;
        }
        if (parsed instanceof Error || !parsed.isPrivateKey()) {
          const cause = !(parsed instanceof Error)
            ? `${path} is a public key. Name the matching private key`
            : `${path} is not an RSA, ECDSA or Ed25519 private key in OpenSSH's format. To convert a key, use ssh-keygen -p`;
          if (mustBePrivate) throw new Error(cause);
          causes.push(cause);
          return false;
        }
        this.privateKeys[path] = key;
        return true;
      });
    if (usable.length === 0 && !this.agent)
      throw new Error(causes[0] ?? "there is no key for it: set identity_file, or start ssh-agent");
    return usable;
  }
}

function readKey(path: string): string {
  const file = statSync(path, { throwIfNoEntry: false });
  if (!file?.isFile()) throw new Error(`there is no key file ${path}`);
  if (file.size > inputLimits.privateKeyBytes) throw new Error(`${path} is too large to be a key`);
  return readFileSync(path, "utf8");
}

/** ssh itself reads the file, so that Include and Match mean what they mean to it. */
async function configFor(alias: string): Promise<[name: string, value: string][]> {
  if (!existsSync(inSsh("config"))) return [];
  // ssh would look for its usual files in the account's home, which need not be $HOME.
  const { stdout } = await run("ssh", ["-G", "-F", inSsh("config"), "--", alias]).catch((error) => {
    throw new Error(`ssh could not read ~/.ssh/config: ${String(error.stderr || messageOf(error)).trim()}`);
  });
  const lines = stdout.replaceAll(`${userInfo().homedir}/.ssh/`, "~/.ssh/").split("\n");
  return lines.map((line) => [line.slice(0, line.indexOf(" ")), line.slice(line.indexOf(" ") + 1)]);
}

/** ssh-keygen does the search, since names in the file may be hashed. */
async function knownKeys(name: string, files: string[]): Promise<string[]> {
  const keys: string[] = [];
  for (const file of files.map(expanded).filter((path) => existsSync(path))) {
    const { stdout } = await run("ssh-keygen", ["-F", name, "-f", file]).catch((error) => {
      // It exits with 1 when it finds nothing.
      if (error.code !== 1) throw new Error(`ssh-keygen could not search ${file}: ${messageOf(error)}`);
      return { stdout: "" };
    });
    keys.push(...[...stdout.matchAll(/^[^#@\s]\S* (\S+ \S+)/gm)].map(([, key = ""]) => key));
  }
  return [...new Set(keys)].slice(-10);
}
