// Secrets are read here, as late as can be, and go straight into an order. No record or execution sees a value.
import type { PullAuth } from "../../core/protocol.ts";
import { secretPath, secretsIn, withSecrets } from "../../core/secrets.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../services.ts";

export class NoSuchSecret extends Error {
  override name = "NoSuchSecret";
  readonly secret: string;

  constructor(secret: string) {
    super(`There is no secret named ${secret}.`);
    this.secret = secret;
  }
}

async function valuesIn({ secrets }: Services, texts: string[]): Promise<Map<string, string>> {
  const read = async (name: string): Promise<[string, string]> => {
    const value = await secrets.get(secretPath(name));
    if (value === undefined) throw new NoSuchSecret(name);
    return [name, value];
  };
  return new Map(await inParallel(secretsIn(...texts), read));
}

/** The job's own login to the image's registry, or else the one that this control plane has. */
export async function pullAuthOf(
  services: Services,
  { registryAuth }: JobSpec,
  image?: string,
): Promise<PullAuth | undefined> {
  if (!image) return undefined;
  if (!registryAuth) return services.registryLogin(image).then((login) => login && { ...login, isShared: true });
  const values = await valuesIn(services, Object.values(registryAuth));
  return { username: withSecrets(registryAuth.username, values), password: withSecrets(registryAuth.password, values) };
}

/** The job's variables that hold secrets, filled in. */
export async function secretEnvOf(services: Services, { env }: JobSpec): Promise<Record<string, string>> {
  const values = await valuesIn(services, Object.values(env));
  const hidden = Object.entries(env).filter(([, value]) => secretsIn(value).length > 0);
  return Object.fromEntries(hidden.map(([name, value]) => [name, withSecrets(value, values)]));
}
