import { SECOND } from "../../core/units.ts";

/** The SDK has no timeout of its own, and without the flag it only warns of one. */
export const bounded = (seconds = 8) => ({
  requestHandler: { connectionTimeout: 2 * SECOND, requestTimeout: seconds * SECOND, throwOnRequestTimeout: true },
});
