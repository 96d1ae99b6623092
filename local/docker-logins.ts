// The user's own logins to registries, found the way that the docker command finds them.
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import * as z from "zod";
import type { Log, Services } from "../control/ports/services.ts";
import { codeOf } from "../core/errors.ts";
import type { PullAuth } from "../core/protocol/protocol.ts";
import { canonicalImage } from "../core/spec/image.ts";
import { SECOND } from "../core/units.ts";

const DOCKER_HUB = "https://index.docker.io/v1/";

const config = z.object({
  auths: z
    .record(z.string(), z.object({ auth: z.string().optional(), identitytoken: z.string().optional() }))
    .default({}),
  credHelpers: z.record(z.string(), z.string()).default({}),
  credsStore: z.string().optional(),
});

/** A login that cannot be read is as good as none: the image may well be public. */
export const dockerLogins =
  (env: NodeJS.ProcessEnv, log: Log): Services["registryLogin"] =>
  (image) =>
    loginFor(image, env).catch((error): undefined => {
      // A message could quote the file or the helper's answer.
      log.warn("no Docker login could be read", { image, error: codeOf(error) ?? error.name });
    });

async function loginFor(image: string, env: NodeJS.ProcessEnv): Promise<PullAuth | undefined> {
  const file = join(env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json");
  if (!existsSync(file)) return undefined;
  const { auths, credHelpers, credsStore } = config.parse(JSON.parse(new TextDecoder().decode(readFileSync(file))));
  const [, server = DOCKER_HUB] = /^([^/]*[.:][^/]*|localhost)\//.exec(canonicalImage(image)) ?? [];

  const helper = credHelpers[server] ?? credsStore;
  if (helper) return fromHelper(helper, server, env);
  const hostOf = (name: string) => name.replace(/^https?:\/\//, "").split("/")[0];
  const [, { auth = "", identitytoken } = {}] =
    Object.entries(auths).find(([name]) => hostOf(name) === hostOf(server)) ?? [];
  const [username = "", ...password] = Buffer.from(auth, "base64").toString().split(":");
  return auth || identitytoken ? { username, password: password.join(":"), identitytoken } : undefined;
}

async function fromHelper(helper: string, server: string, env: NodeJS.ProcessEnv): Promise<PullAuth | undefined> {
  const asked = promisify(execFile)(`docker-credential-${helper}`, ["get"], { env, timeout: 20 * SECOND });
  asked.child.stdin?.on("error", () => {}).end(server);
  const { stdout } = await asked.catch((error) =>
    /credentials not found/.test(error.stdout) ? { stdout: "" } : Promise.reject(error),
  );
  if (!stdout) return undefined;
  const { Username, Secret } = z.object({ Username: z.string(), Secret: z.string() }).parse(JSON.parse(stdout));
  if (!Secret) return undefined;
  return Username === "<token>"
    ? { username: "", password: "", identitytoken: Secret }
    : { username: Username, password: Secret };
}
