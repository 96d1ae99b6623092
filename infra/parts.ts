import type { Gateway } from "./gateway.ts";
import type { Network } from "./network.ts";
import type { Settings } from "./props.ts";
import type { Queues } from "./queues.ts";
import type { Storage } from "./storage.ts";

/** What the functions work with. */
export interface Parts {
  props: Settings;
  deployment: string;
  stateMachineArn: string;
  parameterPrefix: string;
  /** Whether the stack has let spot's service role use `kmsKey`. Absent if there is no such key. */
  spotMayUseKey: boolean | undefined;
  storage: Storage;
  network: Network;
  queues: Queues;
  gateway: Gateway;
}
