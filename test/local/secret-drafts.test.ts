import { randomUUID } from "node:crypto";
import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { Berth } from "../support/berth.ts";

it("deletes the copy of a secret that a crash left half written, and keeps the secret", async () => {
  const berth = await new Berth().start();
  onTestFinished(() => berth.stop());
  await berth.request("/v1/secrets/token", { method: "PUT", body: JSON.stringify({ value: "a secret" }) });
  await berth.stop();
  const folder = join(berth.home, "secrets");
  const [name] = readdirSync(folder);
  copyFileSync(join(folder, name), join(folder, `${name}.${randomUUID()}`));

  await berth.start();
  expect(readdirSync(folder)).toEqual([name]);
});
