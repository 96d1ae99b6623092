// Berth's own trouble may delay a job, and must not end it. This tells such trouble from a defect.
import { isThrottlingError, isTransientError } from "@smithy/core/retry";

/** A service has throttled Berth, failed, or not answered. The state machine knows this error by its name. */
export class ServiceBusy extends Error {
  override name = "ServiceBusy";
}

/** Lambda would not run `link`, so no host was dialled. It says nothing about any host, and usually passes in minutes. */
export class LinkUnavailable extends ServiceBusy {
  override name = "LinkUnavailable";
}

/** Whether the same call should work later. The SDK has already made its own few tries. */
export const willPass = (error: unknown): boolean =>
  error instanceof ServiceBusy || isThrottlingError(Object(error)) || isTransientError(Object(error));
