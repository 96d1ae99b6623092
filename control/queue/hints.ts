import type { DispatchMessage, Services } from "../ports/services.ts";

/** A FIFO queue cannot delay one message. So the message waits in the queue of checks, whose handler passes it on. */
export const dispatchLater = ({ queues }: Services, dispatch: DispatchMessage, seconds: number): Promise<void> =>
  queues.check({ hosts: [], dispatch }, seconds);
