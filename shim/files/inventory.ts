// Takes stock of one output as it is read, and holds it to the limits on outputs.
import { posix } from "node:path";
import { inputLimits, recordLimits } from "../../core/limits.ts";
import { formatSize } from "../../core/units.ts";
import { BadArchive, type Entry } from "../../transfer/tar.ts";

const isTooLong = (name: string) => Buffer.byteLength(name) > inputLimits.outputPathBytes;

export class Inventory {
  files = 0;
  size = 0;
  /** Files whose names were not UTF-8. */
  renamed = 0;
  /** A folder that is left out counts as one path, whatever it holds. */
  leftOut = 0;
  readonly firstLeftOut: { path: string; cause: string }[] = [];
  readonly #outputPath: string;

  constructor(outputPath: string) {
    this.#outputPath = outputPath;
  }

  leaveOut(name: string, cause: string): void {
    if (isTooLong(posix.dirname(name)) || this.leftOut++ >= recordLimits.leftOutPaths) return;
    const path = posix.join(this.#outputPath, name);
    const half = recordLimits.leftOutPathLength / 2;
    this.firstLeftOut.push({
      path: path.length > 2 * half ? `${path.slice(0, half)}…${path.slice(-half)}` : path,
      cause,
    });
  }

  /** Passes on the entries that can be kept. */
  async *of(entries: AsyncIterable<Entry>): AsyncGenerator<Entry> {
    for await (const entry of entries) {
      if (isTooLong(entry.name) || (entry.type === "link" && isTooLong(entry.linkname ?? ""))) {
        this.leaveOut(entry.name, "path too long");
        continue;
      }
      this.size += entry.size;
      if (this.size > inputLimits.outputBytes)
        throw new BadArchive(`it is over the limit of ${formatSize(inputLimits.outputBytes)}`);
      if (entry.type !== "directory") this.files++;
      // Two names that are not UTF-8 can read alike, and neither file may be lost.
      const isGarbled = entry.type !== "directory" && entry.name.includes("\uFFFD");
      yield isGarbled ? { ...entry, name: `${entry.name}~${++this.renamed}` } : entry;
    }
  }
}
