// Secrets are read here, as late as can be, and go straight into an order. No record or execution sees a value.

import type { Host } from "../../core/host/host.ts";
import type { Attempt, Job } from "../../core/job/job.ts";
import { recordLimits } from "../../core/limits.ts";
import type { Params, PullAuth } from "../../core/protocol/protocol.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import { placesOfSecrets, secretPath, secretsIn, withSecrets } from "../../core/spec/secrets.ts";
import { nodeKeyVariable } from "../clusters/node-key.ts";
import type { Services } from "../ports/services.ts";
import { attemptToken } from "./role-credentials.ts";

export class NoSuchSecret extends Error {
  override name = "NoSuchSecret";
  readonly secret: string;

  constructor(secret: string) {
    super(`There is no secret named ${secret}.`);
    this.secret = secret;
  }
}

async function valuesIn({ secrets }: Services, texts: string[]): Promise<Map<string, string>> {
  const names = secretsIn(...texts);
  const values = await secrets.getAll(names.map(secretPath));
  const withValue = (name: string, index: number): [string, string] => {
    const value = values[index];
    if (value === undefined) throw new NoSuchSecret(name);
    return [name, value];
  };
  return new Map(names.map(withValue));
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

/**
 * `secretEnv` is the job's variables that hold secrets, filled in, and those that lead an AWS SDK to its role. For a job of an
 * applied team, `masked` says which parts of them to keep out of its log.
 */
export async function secretsForCreate(
  services: Services,
  job: Job,
  host: Host,
  attempt: Attempt,
): Promise<Pick<Params<"create">, "secretEnv" | "masked">> {
  const { roles } = services;
  const [{ env, role }, attemptId] = [job.spec, attempt.id];
  const values = await valuesIn(services, Object.values(env));
  const hidden = Object.entries(env).filter(([, value]) => secretsIn(value).length > 0);
  // A child of an array may have a region of its own, as one of its variables.
  const given = (name: string) => job.variables?.[name] ?? (env[name] && withSecrets(env[name], values));
  const region = given("AWS_REGION") ?? given("AWS_DEFAULT_REGION") ?? roles?.region ?? "";
  const masked = hidden.flatMap(([variable, text]) =>
    placesOfSecrets(text, values)
      .filter(({ value }) => Buffer.byteLength(value) >= recordLimits.maskedSecretBytes)
      .map(({ value, start }) => ({ variable, start, length: value.length })),
  );
  const secretEnv = {
    ...(await nodeKeyVariable(services, job, attempt)),
    ...(role &&
      roles && {
        AWS_CONTAINER_CREDENTIALS_FULL_URI: roles.urlFor(attemptId),
        AWS_CONTAINER_AUTHORIZATION_TOKEN: attemptToken(host, attemptId),
        AWS_REGION: region,
        AWS_DEFAULT_REGION: region,
      }),
    ...Object.fromEntries(hidden.map(([name, value]) => [name, withSecrets(value, values)])),
  };
  return { secretEnv, masked: job.team !== undefined && masked.length > 0 ? masked : undefined };
}
