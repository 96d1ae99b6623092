// A `Link` that has the `link` function do each task. It fetches the keys, since that function can fetch nothing.
import pLimit, { type LimitFunction } from "p-limit";
import * as z from "zod";
import { type Link, type SecretStore, Unreachable } from "../../control/ports/services.ts";
import { type Host, hasPinnedKeys } from "../../core/host/host.ts";
import { INSTANCE_KEYS, keyPath, type SshAccess } from "../../core/host/ssh.ts";
import { schemas } from "../../core/protocol/protocol.ts";
import { type LinkRequest, linkReply, type Target } from "./request.ts";

export interface SshLinkOptions {
  secrets: SecretStore;
  invoke(request: LinkRequest): Promise<unknown>;
  shimBuild: string;
  /** Where hosts can reach the API, if they can. */
  apiUrl?: string;
}

function accessOf({ name, ssh }: Host): SshAccess {
  if (!ssh) throw new Error(`${name} is not an SSH host.`);
  return ssh;
}

/** Only for a host whose keys are pinned. */
export async function targetOf(host: Host, secrets: SecretStore): Promise<Target> {
  if (!hasPinnedKeys(host)) throw new Unreachable(host.enrolment?.error ?? "its host key has yet to be pinned");
  return anyTarget(host, secrets);
}

async function anyTarget(host: Host, secrets: SecretStore): Promise<Target> {
  const { hops, agent, installId } = accessOf(host);
  const privateKeys: Record<string, string> = {};
  for (const name of new Set(hops.flatMap(({ keys }) => keys))) {
    const key = await secrets.get(keyPath(host.instance ? INSTANCE_KEYS : host.fleet, name), true);
    if (key === undefined)
      throw new Unreachable("its private key is no longer stored: apply its fleet file again", "ours");
    privateKeys[name] = key;
  }
  return { hops, agent, installId, privateKeys, isInstance: !!host.instance };
}

/** Each task is a new SSH login, and sshd starts to drop them when ten are unfinished. */
const LOGINS_PER_HOST = 4;

export function sshLink({ secrets, invoke, shimBuild, apiUrl }: SshLinkOptions): Link {
  const limits = new Map<string, LimitFunction>();
  const ask = async (request: LinkRequest) => {
    const limit = limits.get(request.target.installId) ?? pLimit(LOGINS_PER_HOST);
    limits.set(request.target.installId, limit);
    const reply = linkReply.parse(await limit(invoke, request));
    if ("unreachable" in reply) throw new Unreachable(reply.unreachable, reply.fault);
    return reply.result;
  };
  return {
    shimBuild,
    async call(host, method, params) {
      return schemas[method].result.parse(
        await ask({ task: "call", target: await targetOf(host, secrets), method, params }),
      );
    },
    async meet(host) {
      return z.array(z.string()).parse(await ask({ task: "meet", target: await anyTarget(host, secrets) }));
    },
    async install(host) {
      const { env, node, doorbellToken: token } = accessOf(host);
      const doorbell = apiUrl ? { url: `${apiUrl}/v1/doorbell/${host.name}`, token } : undefined;
      await ask({
        task: "install",
        target: await targetOf(host, secrets),
        settings: { format: 1, env, doorbell },
        node,
      });
    },
    async changeAttachKeys(host, change) {
      return z.array(z.string()).parse(await ask({ task: "guests", target: await targetOf(host, secrets), change }));
    },

    async uninstall(host) {
      await ask({ task: "uninstall", target: await targetOf(host, secrets) });
    },
  };
}
