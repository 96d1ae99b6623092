import { CONCURRENT_CHECKS } from "../core/stack/environment.ts";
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

/** In seconds. API Gateway gives up after 30. */
export const timeouts = {
  api: 25,
  credentials: 25,
  dispatch: 60,
  steps: 240,
  health: 600,
  link: 200,
  events: 30,
  cleanup: 900,
};
export type FunctionName = keyof typeof timeouts;

/** How Lambda reads each queue. A check may also hold 16 executions of `link`, out of the account's 1,000. */
export const consumers = { dispatch: { batchSize: 10 }, health: { batchSize: 1, maxConcurrency: CONCURRENT_CHECKS } };
