import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../core/errors.ts";
import { SECOND } from "../../core/units.ts";
import { BadArchive } from "../../transfer/tar.ts";
import { Failure } from "../failure.ts";

const PAUSES_MS = [0.5 * SECOND, 3 * SECOND];

/** Tries a transfer again, unless what failed is this machine's disk or the archive itself. */
export async function retried<T>(whatFailed: string, transfer: () => Promise<T>): Promise<T> {
  for (let failures = 0; ; failures++) {
    try {
      return await transfer();
    } catch (error) {
      if (error instanceof Failure) throw error;
      const isFinal = error instanceof BadArchive || /^E(ACCES|NOSPC|ROFS|EXIST|NOTDIR)/.test(messageOf(error));
      if (isFinal || failures === PAUSES_MS.length) throw new Failure(`${whatFailed}: ${messageOf(error)}.`);
      await sleep(PAUSES_MS[failures]);
    }
  }
}
