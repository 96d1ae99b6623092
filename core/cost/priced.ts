import type { JobView } from "../job/job.ts";

/** Whether any of the job's attempts cost money: it ran on an instance, or on an SSH host that has a price. */
export const isPriced = ({ attempts }: Pick<JobView, "attempts">): boolean =>
  attempts.some(({ instance, hostPrice }) => instance ?? hostPrice);
