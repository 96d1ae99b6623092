import {
  DeleteParameterCommand,
  GetParameterCommand,
  ParameterNotFound,
  PutParameterCommand,
  paginateGetParametersByPath,
  type SSMClient,
} from "@aws-sdk/client-ssm";
import type { Clock } from "../../core/clock.ts";
import { MINUTE } from "../../core/units.ts";
import type { SecretStore } from "../services.ts";

/** Parameter Store allows 40 reads a second, and every call to a host needs its key. */
const CACHE_MS = 5 * MINUTE;

const unlessMissing = (error: unknown): undefined => {
  if (!(error instanceof ParameterNotFound)) throw error;
};

export function ssmSecrets(client: SSMClient, prefix: string, clock: Clock, KeyId?: string): SecretStore {
  const cache = new Map<string, { value: string; until: number }>();
  const read = async (path: string) => {
    const found = await client
      .send(new GetParameterCommand({ Name: `${prefix}/${path}`, WithDecryption: true }))
      .catch(unlessMissing);
    return found?.Parameter?.Value;
  };
  return {
    async list(folder) {
      const Path = `${prefix}/${folder}`;
      const found = [];
      for await (const { Parameters = [] } of paginateGetParametersByPath(
        { client },
        { Path: Path.slice(0, -1), Recursive: true },
      ))
        found.push(...Parameters);
      return found.map(({ Name = "", LastModifiedDate }) => ({
        name: Name.slice(Path.length),
        updatedAt: LastModifiedDate?.toISOString() ?? "",
      }));
    },

    async get(path, isConstant) {
      if (!isConstant) return read(path);
      const cached = cache.get(path);
      if (cached && cached.until > clock.now()) return cached.value;
      const value = await read(path);
      if (value !== undefined) cache.set(path, { value, until: clock.now() + CACHE_MS });
      return value;
    },
    async put(path, Value) {
      // Writes are limited to a few a second.
      if ((await read(path)) === Value) return;
      const Name = `${prefix}/${path}`;
      await client.send(
        new PutParameterCommand({
          Name,
          Value,
          Type: "SecureString",
          KeyId,
          Tier: "Intelligent-Tiering",
          Overwrite: true,
        }),
      );
    },
    async delete(path) {
      cache.delete(path);
      await client.send(new DeleteParameterCommand({ Name: `${prefix}/${path}` })).catch(unlessMissing);
    },
  };
}
