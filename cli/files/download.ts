import type { OutputList } from "../../core/api/bodies.ts";
import { download } from "../../transfer/http.ts";
import { confined, type Entry, readTar, verified } from "../../transfer/tar.ts";
import type { Client } from "../client.ts";

/** A stored output, as entries that stay inside its root. It throws at the end if the checksum is wrong. */
export function entriesOf(
  client: Client,
  jobId: string,
  output: OutputList["outputs"][number],
  onBytes?: (count: number) => void,
): AsyncIterable<Entry> {
  async function* parts() {
    for (let part = 0; part < output.parts; part++) yield* download(await client.outputUrl(jobId, output, part));
  }
  return confined(readTar(verified(parts(), output, onBytes)));
}
