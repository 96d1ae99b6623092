import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { attachKeyScript } from "../../adapters/ssh/attach-keys.ts";
import { scratchFolder } from "../support/scratch.ts";

it("keeps the user's key and every attach key, and drops the expired, when many edit the file at once", async () => {
  const HOME = scratchFolder("home");
  const file = join(HOME, ".ssh/authorized_keys");
  mkdirSync(join(HOME, ".ssh"));
  for (let round = 0; round < 5; round++) {
    writeFileSync(file, "ssh-ed25519 OWN me\nrestrict ssh-ed25519 OLD berth-guest-id 1\n");
    const guests = ["A", "B", "C", "D", "E", "F"];
    const admit = (key) => attachKeyScript("id", { admit: { attemptId: "a-1", publicKey: `ssh-ed25519 ${key}` } });
    await Promise.all(
      guests.map((key) => promisify(execFile)("sh", ["-c", admit(key)], { env: { ...process.env, HOME } })),
    );
    expect(
      readFileSync(file, "utf8")
        .match(/(?<=ed25519 )\w+/g)
        .sort(),
    ).toEqual([...guests, "OWN"]);
  }
  expect(readdirSync(HOME, { recursive: true })).toEqual([".ssh", ".ssh/authorized_keys"]);
});
