import type { Clock } from "../../../core/clock.ts";
import type { Plan } from "../../../core/protocol/protocol.ts";
import type { EngineFacts } from "./facts.ts";
import type { Footprint } from "./footprint.ts";
import type { Connection, Images } from "./images.ts";
import type { ShmHolder } from "./shm-holder.ts";

/** What the code for one attempt's container works with. */
export interface DockerParts {
  attemptId: string;
  plan: Plan;
  owner: string;
  clock: Clock;
  images: Images;
  footprint: Footprint;
  shmHolder: ShmHolder;
  /** Asks the engine whether it is there, and brings the host's health up to date. */
  probe(): Promise<void>;
  /** Throws `EngineGone` if there is no engine. */
  connect(): Promise<Connection>;
  /** The last that were known. */
  facts(): EngineFacts | undefined;
}
