// LevelDB cannot go on after a failed write, so a job that fills the disk under BERTH_HOME ends the control plane.
// The next one gives up this file, so that it can start, and stop that job.
import { existsSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { MiB } from "../core/units.ts";

const BALLAST_BYTES = 8 * MiB;

export function trimBallast(file: string): void {
  const { bavail, bsize } = statfsSync(dirname(file));
  if (bavail * bsize < BALLAST_BYTES / 4) rmSync(file, { force: true });
  else if (bavail * bsize > BALLAST_BYTES * 4 && !existsSync(file)) writeFileSync(file, Buffer.alloc(BALLAST_BYTES, 1));
}
