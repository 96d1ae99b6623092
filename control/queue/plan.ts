import type { Cloud } from "../../core/capacity/offers.ts";
import type { Clock } from "../../core/clock.ts";
import type { Host } from "../../core/host/host.ts";
import { type Pass, planPass } from "../../core/queue/pass.ts";
import type { QueueFront } from "./read-queue.ts";

/** Plans a pass, and plans it again with more of the queue for as long as some lane has not had its "no". */
export async function planToDepth(
  queue: QueueFront,
  hosts: Host[],
  cloud: Cloud | undefined,
  clock: Clock,
): Promise<Pass> {
  for (;;) {
    const pass = planPass(queue.jobs, hosts, cloud, clock.now());
    if (!(await queue.readDeeper(pass.decisions))) return pass;
  }
}
