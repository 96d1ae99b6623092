import type { Client } from "../client.ts";
import { detailsOf } from "../render/ending.ts";
import { statusLines } from "../render/status.ts";
import { colorsFor, printJson, printLines } from "../render/text.ts";

const colors = colorsFor(process.stdout);

export async function status(client: Client, reference: string, { json }: { json?: boolean }): Promise<number> {
  const job = await client.job(reference);
  await (json ? printJson(job) : printLines(statusLines(job, await detailsOf(client, job, colors), colors)));
  return 0;
}
