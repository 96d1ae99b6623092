import { createHash, generateKeyPairSync } from "node:crypto";
import type { Ledger } from "../../core/capacity/ledger.ts";
import { INSTANCE_KEYS, keyPath } from "../../core/host/ssh.ts";
import type { ServicesWithEc2 } from "../ports/services.ts";

const KEY_TYPE = "ecdsa-sha2-nistp256";

/** The stack's one SSH key for its instances, which is made before the first launch. */
export async function instanceKey(
  { cloud, secrets }: ServicesWithEc2,
  { key }: Ledger,
): Promise<NonNullable<Ledger["key"]>> {
  if (key) return key;
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  // SSH's form of it: its type, its curve and its point, each after its length.
  const parts = [
    Buffer.from(KEY_TYPE),
    Buffer.from("nistp256"),
    publicKey.export({ type: "spki", format: "der" }).subarray(-65),
  ];
  const blob = Buffer.concat(parts.flatMap((part) => [Buffer.from([0, 0, 0, part.length]), part]));
  const made = {
    name: createHash("sha256").update(blob).digest("hex").slice(0, 32),
    public: `${KEY_TYPE} ${blob.toString("base64")}`,
  };

  await secrets.put(keyPath(INSTANCE_KEYS, made.name), privateKey.export({ type: "sec1", format: "pem" }).toString());
  const { key: first = made } = await cloud.store.change((ledger) => (ledger.key ? ledger : { ...ledger, key: made }));
  if (first.name !== made.name) await secrets.delete(keyPath(INSTANCE_KEYS, made.name));
  return first;
}
