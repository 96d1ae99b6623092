// EC2's news of its instances. It is best effort, and covers every instance in the region, so it only hastens a check.
import * as z from "zod";
import { withInstance } from "../../core/host/host.ts";
import type { ServicesWithEc2 } from "../ports/services.ts";
import { avoidPool } from "./ending.ts";
import { isInstance } from "./launch-record.ts";

const ec2Event = z.object({
  time: z.iso.datetime().transform(Date.parse).optional(),
  detail: z.object({ "instance-id": z.string(), "instance-action": z.string().optional() }),
});

export async function onEc2Event(services: ServicesWithEc2, event: unknown): Promise<void> {
  const { cloud, hosts, queues, clock, log } = services;
  const { time = clock.now(), detail } = ec2Event.parse(event);
  const { "instance-id": id, "instance-action": action } = detail;
  const [name] = Object.entries((await cloud.store.ledger()).slots).find(([, slot]) => slot.id === id) ?? [];
  if (!name) return;
  if (action) {
    log.warn("spot notice", { host: name, instanceId: id });
    const host = await hosts.update(name, (before) =>
      before.instance?.noticeAt === undefined
        ? { ...withInstance(before, { noticeAt: time }), intent: before.intent === "evict" ? "evict" : "remove" }
        : before,
    );
    if (isInstance(host)) await avoidPool(services, host);
  }
  await queues.check({ hosts: [name] });
}
