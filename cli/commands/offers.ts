import type { OfferList } from "../../core/api/bodies.ts";
import { dollars, formatSize } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { exitCodes } from "../failure.ts";
import { type JobSource, loadWork } from "../job-source.ts";
import { titledColumns } from "../render/table.ts";
import { plain, printJson, printLines } from "../render/text.ts";

export async function offers(client: Client, source: JobSource, { json }: { json?: boolean }): Promise<number> {
  const found = await client.offers((await loadWork(source)).document);
  const row = ({ fleet, host, type, market, zone, price, room, gpu, obstacle }: OfferList["offers"][number]) => [
    fleet,
    host ?? "(new)",
    type ? `${type}, ${market}, ${zone}` : "",
    String(room.cpus),
    formatSize(room.memoryBytes),
    gpu ? `${room.gpus.length} ${gpu}` : "",
    type || price !== null ? dollars(price) : "",
    plain(obstacle ?? ""),
  ];
  const titles = ["FLEET", "HOST", "INSTANCE", "CPUS", "MEMORY", "GPUS", "PRICE/HOUR", "UNAVAILABLE BECAUSE"];
  const table = found.offers.length > 0 ? [...titledColumns(titles, found.offers.map(row)), ""] : [];
  const lines = [
    ...table,
    ...[found.outlook, found.verdict?.hint, found.note].flatMap((line) => (line ? plain(line) : [])),
  ];
  await (json ? printJson(found) : printLines(lines));
  return found.verdict ? exitCodes.berth : 0;
}
