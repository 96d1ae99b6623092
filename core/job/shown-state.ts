import type { JobView } from "./job.ts";

/** A job that was not needed has the state `stopped`, which would suggest that somebody had stopped it. */
export const shownStateOf = ({ state, verdict }: Pick<JobView, "state" | "verdict">): JobView["state"] | "skipped" =>
  verdict?.reason === "skipped" ? "skipped" : state;
