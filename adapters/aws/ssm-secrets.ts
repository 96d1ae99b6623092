import {
  DeleteParameterCommand,
  GetParameterCommand,
  GetParametersCommand,
  ParameterNotFound,
  PutParameterCommand,
  paginateGetParametersByPath,
  type SSMClient,
} from "@aws-sdk/client-ssm";
import { inParallel } from "../../control/in-parallel.ts";
import { willPass } from "../../control/ports/passing-trouble.ts";
import type { SecretStore } from "../../control/ports/services.ts";
import type { Clock } from "../../core/clock.ts";
import { MINUTE } from "../../core/units.ts";
import { decode, encode, isTail, tailOf } from "./parameter-values.ts";

/** Parameter Store allows 40 reads a second, and every call to a host needs its key. */
const CACHE_MS = 5 * MINUTE;

/** A read misses a value's tail only if the value is replaced between its two calls. */
const READ_TRIES = 3;

/** The most that one GetParameters takes. It counts as one read. */
const NAMES_IN_ONE_READ = 10;

const unlessMissing = (error: unknown): undefined => {
  if (!(error instanceof ParameterNotFound)) throw error;
};

export function ssmSecrets(client: SSMClient, prefix: string, clock: Clock, KeyId?: string): SecretStore {
  const cache = new Map<string, { value: Promise<string | undefined>; until: number }>();

  const read = async (path: string) => {
    const get = new GetParameterCommand({ Name: `${prefix}/${path}`, WithDecryption: true });
    return (await client.send(get).catch(unlessMissing))?.Parameter?.Value;
  };
  const write = (path: string, Value: string) =>
    client.send(
      new PutParameterCommand({
        Name: `${prefix}/${path}`,
        Value,
        Type: "SecureString",
        KeyId,
        Tier: "Intelligent-Tiering",
        Overwrite: true,
      }),
    );
  const remove = async (path: string | undefined) => {
    if (path) await client.send(new DeleteParameterCommand({ Name: `${prefix}/${path}` })).catch(unlessMissing);
  };

  async function readWhole(path: string): Promise<string | undefined> {
    for (let tries = 0; tries < READ_TRIES; tries++) {
      const head = await read(path);
      if (head === undefined) return undefined;
      const tailPath = tailOf(path, head);
      const tail = tailPath ? await read(tailPath) : "";
      if (tail !== undefined) return decode(head, tail);
    }
    throw new Error(`The second part of the parameter ${prefix}/${path} is missing. Set its value again.`);
  }

  return {
    async list(folder) {
      const Path = `${prefix}/${folder}`;
      const query = { Path: Path.slice(0, -1), Recursive: true };
      const found = [];
      for await (const { Parameters = [] } of paginateGetParametersByPath({ client }, query)) found.push(...Parameters);
      // Only the list of everything shows tails, so that a destroy also finds one that a crash has orphaned.
      return found
        .filter(({ Name = "" }) => folder === "" || !isTail(Name))
        .map(({ Name = "", LastModifiedDate }) => ({
          name: Name.slice(Path.length),
          updatedAt: LastModifiedDate?.toISOString() ?? "",
        }));
    },

    async get(path, isConstant) {
      if (!isConstant) return readWhole(path);
      const cached = cache.get(path);
      if (cached && cached.until > clock.now()) return cached.value;
      // The read itself is kept, since a check dials many hosts at once with one key.
      const value = readWhole(path);
      cache.set(path, { value, until: clock.now() + CACHE_MS });
      if ((await value.catch(() => undefined)) === undefined) cache.delete(path);
      return value;
    },

    async getAll(paths) {
      const heads = new Map<string | undefined, string | undefined>();
      for (let start = 0; start < paths.length; start += NAMES_IN_ONE_READ) {
        const Names = paths.slice(start, start + NAMES_IN_ONE_READ).map((path) => `${prefix}/${path}`);
        const { Parameters = [] } = await client.send(new GetParametersCommand({ Names, WithDecryption: true }));
        for (const { Name, Value } of Parameters) heads.set(Name, Value);
      }
      return inParallel(paths, async (path) => {
        const head = heads.get(`${prefix}/${path}`);
        return tailOf(path, head) ? readWhole(path) : head && decode(head);
      });
    },

    async put(path, value) {
      const [before, { head, tail }] = [await read(path), encode(path, value)];
      // Writes are limited to a few a second.
      if (before === head) return;
      // The write of the head is what changes the value, so a failure before it leaves the old value whole.
      if (tail) await write(tail.path, tail.value);
      await write(path, head).catch(async (error) => {
        // An error does not prove that the write was not made: its reply may have been lost.
        if (tail && (await read(path)) !== head) await remove(tail.path);
        throw error;
      });
      await remove(tailOf(path, before));
    },

    async delete(path) {
      cache.delete(path);
      // A value that can no longer be decrypted, because its key is disabled, must still be deleted.
      const head = await read(path).catch((error) => (willPass(error) ? Promise.reject(error) : undefined));
      await remove(path);
      await remove(tailOf(path, head));
    },
  };
}
