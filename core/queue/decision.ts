// What a dispatch pass decides for one queued job.
import type { LaunchFault } from "../capacity/faults.ts";
import type { Rental, Room, Waiting } from "../job/job.ts";
import type { RuntimeName } from "../protocol/protocol.ts";
import type { Verdict } from "../verdict/verdict.ts";

export interface Placement {
  host: string;
  fleet: string;
  runtime: RuntimeName;
  reserved: Room;
  diskLimitBytes?: number;
  defaultImage?: string;
  skippedVolumes: number[];
  instance?: Rental;
}

export interface Wait {
  kind: "wait";
  waiting: Waiting;
  /** What keeps the job from getting an instance. */
  fault?: LaunchFault;
  /** The host that is booting for the job. */
  host?: string;
  /** The host on which room is set aside for the job. */
  busyHost?: string;
}

export type Decision = { kind: "place"; placement: Placement } | Wait | { kind: "refuse"; verdict: Verdict };
