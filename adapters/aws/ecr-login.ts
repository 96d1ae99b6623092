import { type ECRClient, GetAuthorizationTokenCommand } from "@aws-sdk/client-ecr";
import type { Services } from "../../control/ports/services.ts";
import type { Clock } from "../../core/clock.ts";
import type { PullAuth } from "../../core/protocol/protocol.ts";
import { parseImage } from "../../core/spec/image.ts";
import { HOUR } from "../../core/units.ts";
import { matchesAny } from "../../core/wildcard.ts";

/** A token lasts 12 hours, and a pull may take four. */
const REUSE_MS = 6 * HOUR;

/** A token carries this function's own rights, which the stack limits to the same `repositories`. */
export function ecrLogin(
  clientIn: (region: string) => ECRClient,
  repositories: string[],
  clock: Clock,
): Services["registryLogin"] {
  const logins = new Map<string, { login: PullAuth; until: number }>();
  return async (image) => {
    const name = parseImage(image)?.repository ?? "";
    const [, region] = /^\d{12}\.dkr\.ecr\.([a-z0-9-]+)\./.exec(name) ?? [];
    if (!region || !matchesAny(repositories, name)) return undefined;

    const known = logins.get(region);
    if (known && known.until > clock.now()) return known.login;
    const { authorizationData } = await clientIn(region).send(new GetAuthorizationTokenCommand());
    const [username = "", password = ""] = atob(authorizationData?.[0]?.authorizationToken ?? "").split(":");
    logins.set(region, { login: { username, password }, until: clock.now() + REUSE_MS });
    return { username, password };
  };
}
