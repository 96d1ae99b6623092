// Which control plane the commands speak to: the stack that `berth use` chose, or else local mode.
import { existsSync, readFileSync } from "node:fs";
import { literal, object, optional, type output, string } from "zod/mini";
import { homeIn } from "../local/home.ts";
import { Client } from "./client.ts";
import { usageError } from "./failure.ts";
import { localTransport } from "./local-mode.ts";
import type { Transport } from "./requests.ts";

const target = object({
  format: literal(1),
  stack: string(),
  url: string(),
  region: string(),
  profile: optional(string()),
});
export type Target = output<typeof target>;

export function readTarget(env: NodeJS.ProcessEnv): Target | undefined {
  const file = homeIn(env).target;
  try {
    return existsSync(file) ? target.parse(JSON.parse(readFileSync(file, "utf8"))) : undefined;
  } catch {
    throw usageError(`${file} cannot be read. Choose again with: berth use STACK, or berth use local`);
  }
}

/** A client of whatever `berth use` chose. The AWS SDK is loaded only for a stack. */
export function targetClient(env: NodeJS.ProcessEnv = process.env, isAdmin: () => boolean = () => false): Client {
  const choose = async (): Promise<Transport> => {
    const stack = readTarget(env);
    return stack
      ? (await import("./stack-transport.ts")).stackTransport({ ...stack, asAdmin: isAdmin() })
      : localTransport(env);
  };
  let transport: Promise<Transport> | undefined;
  return new Client(async (path, request) => {
    transport ??= choose();
    return (await transport)(path, request);
  });
}
