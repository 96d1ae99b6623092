// How an SSH host is reached and set up, as its record holds it and as the API takes it.
import * as z from "zod";
import { inputLimits } from "../limits.ts";
import { fields } from "../spec/problems.ts";
import { port } from "../spec/values.ts";
import { rulesKeys } from "./rules.ts";

export const hostname = z
  .string()
  .max(253)
  .regex(/^(\w[\w.-]*|[\da-f]*:[\da-f]*:[\w:.%]*)$/i, "must be a host's name or address, with no user and no port.");
export const userName = z
  .string()
  .max(100)
  .regex(/^[^\s:-][^\s:]*$/, "must be a user's name.");
export const hostKey = z
  .string()
  .max(4000)
  .regex(/^[\w@.-]+ [A-Za-z0-9+/=]+$/, "must be a key's type and its base64, as in known_hosts.");
export const fleetName = z
  .string()
  .regex(/^[a-z][a-z0-9-]{0,40}$/, "must be up to 41 lower-case letters, digits and -, starting with a letter.");
/** A fleet file may give its fleet any name but the reserved one. */
export const unreservedFleetName = fleetName.refine(
  (name) => name !== "local",
  "must not be local, which is the name of this machine's fleet.",
);

/** One SSH login on the way to a host. */
export const hop = fields({
  hostname,
  port,
  user: userName,
  /** The names of the private keys to try. */
  keys: z.array(z.string().max(200)).max(10),
  /** The host must show one of these keys. Empty until first contact, unless the user knew some. */
  hostKeys: z.array(hostKey).max(10),
});
export type Hop = z.infer<typeof hop>;

/** Where a host with no Node gets one: MIRROR/vVERSION/node-vVERSION-linux-ARCH.tar.gz, with one of these checksums. */
export const nodeSource = fields({
  mirror: z
    .url({ protocol: /^https?$/, error: "must be an http or https URL." })
    .max(1000)
    .default("https://nodejs.org/dist"),
  version: z
    .string()
    .regex(/^\d+\.\d+\.\d+$/, "must be a version such as 22.22.0.")
    .default("22.22.0"),
  sha256: z
    .array(z.string().regex(/^[0-9a-f]{64}$/, "must be a SHA-256 in hex."))
    .min(1)
    .max(10)
    // linux-x64 and linux-arm64.
    .default([
      "c33c39ed9c80deddde77c960d00119918b9e352426fd604ba41638d6526a4744",
      "25ba95dfb96871fa2ef977f11f95ea90818c8fa15c0f2110771db08d4ba423be",
    ]),
});
export type NodeSource = z.infer<typeof nodeSource>;

/** Jump hosts first, and the host itself last. */
const hops = z.array(hop).min(1).max(inputLimits.hops);

/** A request with an unknown key is refused. A record may have one, from a newer release. */
export const sshAccess = z.object({
  hops: z.array(hop.strip()),
  /** The user's ssh-agent socket, in local mode. */
  agent: z.string().optional(),
  /** Names the shim's folder, so that two control planes can share a login. */
  installId: z.string(),
  /** The host's secret, with which it rings the doorbell. The tokens for job roles and the nodes' SSH keys are derived from it. */
  doorbellToken: z.string(),
  env: z.record(z.string(), z.string()),
  node: nodeSource.strip(),
});
export type SshAccess = z.infer<typeof sshAccess>;

export const shimEnv = z
  .record(z.string(), z.string())
  .refine((env) => JSON.stringify(env).length <= inputLimits.fleetEnvBytes, "is over 32 KiB.");

/** In dollars, for one host's hour. */
export const hostPrice = z.number().min(0).max(1_000_000);

/** The body of `PUT /v1/fleets/{name}`: a fleet file, with everything that it takes from the user's machine filled in. */
export const fleetRequest = fields({
  hosts: z
    .array(fields({ hops, clusterAddress: z.union([z.ipv4(), z.cidrv4()]).optional() }))
    .min(1)
    .max(inputLimits.fleetHosts),
  /** By the names that the hops use. */
  privateKeys: z.record(z.string(), z.string().max(inputLimits.privateKeyBytes)).default({}),
  agent: z.string().max(1000).optional(),
  env: shimEnv.default({}),
  node: nodeSource.prefault({}),
  ...rulesKeys,
  price: hostPrice.optional(),
  /** Forget the host keys that were pinned. */
  acceptNewKeys: z.boolean().default(false),
});
export type FleetRequest = z.infer<typeof fleetRequest>;

export const addressOf = ({ hostname, port }: Pick<Hop, "hostname" | "port">): string =>
  port === 22 ? hostname : `${hostname.includes(":") ? `[${hostname}]` : hostname}:${port}`;

/** Two hosts are the same if they are reached the same way. */
export const routeOf = (route: Pick<Hop, "hostname" | "port">[]): string =>
  route.map(addressOf).toReversed().join(" via ").toLowerCase();

/** What the shim is given beside its code. */
export const shimSettings = z.object({
  format: z.literal(1),
  env: z.record(z.string(), z.string()),
  doorbell: z.object({ url: z.string(), token: z.string() }).optional(),
});
export type ShimSettings = z.infer<typeof shimSettings>;

/** Where the key to all instances is kept, under a name that no fleet can have. */
export const INSTANCE_KEYS = "_instances";

export const KEYS_FOLDER = "ssh-keys/";

/** Where one of a fleet's private keys is kept in the secret store. */
export const keyPath = (fleet: string, name: string): string => `${KEYS_FOLDER}${fleet}/${name}`;
