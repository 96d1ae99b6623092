import type { Check } from "../../core/api/bodies.ts";
import { messageOf } from "../../core/errors.ts";
import { describeOlderRelease } from "../../core/release.ts";
import type { Client } from "../client.ts";
import { exitCodes, UPGRADE_HINT } from "../failure.ts";
import { columns } from "../render/table.ts";
import { colorsFor, plain, printJson, printLines } from "../render/text.ts";
import { readTarget } from "../target.ts";

export async function doctor(client: Client, env: NodeJS.ProcessEnv, { json }: { json?: boolean }): Promise<number> {
  const target = readTarget(env);
  const name = target ? "Credentials" : "Local mode";
  const checks = await client.doctor().then(
    ({ caller, checks: rest, release }): Check[] => [
      { name, status: "ok", message: target ? `${target.stack} knows you as ${caller}.` : "Local mode is running." },
      ...warnIfOlder(release),
      ...rest,
    ],
    (error): Check[] => [{ name, status: "failed", message: messageOf(error) }],
  );

  const colors = colorsFor(process.stdout);
  const tints = { ok: colors.green, warning: colors.yellow, failed: colors.red };
  const rows = checks.flatMap(({ name, status, message, hint }) => [
    [tints[status](status), name, plain(message)],
    ...(hint ? [["", "", colors.dim(hint)]] : []),
  ]);
  await (json ? printJson(checks) : printLines(columns(rows)));
  return checks.some(({ status }) => status === "failed") ? exitCodes.berth : 0;
}

function warnIfOlder(release: string | undefined): Check[] {
  const message = describeOlderRelease(release);
  return message ? [{ name: "Release", status: "warning", message, hint: UPGRADE_HINT }] : [];
}
