// A record that cannot be read is reported and left as it is, and the work on all other records goes on.
import type { Services } from "./ports/services.ts";
import { UnreadableRecord } from "./ports/store.ts";

/** For the `catch` of one read, or as the `onUnreadable` of many. It throws any other error again. */
export const skipUnreadable =
  ({ log, measure }: Services) =>
  (error: unknown): undefined => {
    if (!(error instanceof UnreadableRecord)) throw error;
    log.error("record not read", { id: error.id, error: error.message });
    measure("Defects", 1);
  };
