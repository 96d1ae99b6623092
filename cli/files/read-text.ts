import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { codeOf, messageOf } from "../../core/errors.ts";
import { formatSize } from "../../core/units.ts";
import { usageError } from "../failure.ts";

/** Reads a file that the user has named. A BOM is left out. */
export async function readText(file: string, mostBytes: number): Promise<string> {
  const bytes = await buffer(createReadStream(file, { end: mostBytes })).catch((error) => {
    const causes: Record<string, string> = { ENOENT: "there is no such file", EISDIR: "it is a folder" };
    throw usageError(`${file}: ${causes[String(codeOf(error))] ?? messageOf(error)}.`);
  });
  if (bytes.length > mostBytes) throw usageError(`${file}: it is over the limit of ${formatSize(mostBytes)}.`);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw usageError(`${file}: it is not UTF-8 text. Save it as UTF-8.`);
  }
}
