import type { FleetView } from "../../core/api/fleet-view.ts";
import { fleetOf, fleetsOf } from "../../core/api/fleet-view.ts";
import type { BodyOf, QueryOf } from "../../core/api/routes.ts";
import { type Host, isIdle, isLeaving, LOCAL_FLEET } from "../../core/host/host.ts";
import { batchSizes } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { readHosts } from "../queue/read-hosts.ts";
import { skipUnreadable } from "../unreadable.ts";
import { applyFleet } from "./apply-fleet.ts";
import { applyCloudFleet, cloudFleets } from "./cloud-fleets.ts";
import { ApiError } from "./problem.ts";
import { type Api, serve } from "./router.ts";

/** What a name may stand for. Only a cloud fleet can exist with no hosts. */
type Subject = "fleet or host" | "fleet" | "cloud fleet";

/** In these routes `{name}` is a fleet's, or one host's. */
export function addFleetRoutes(api: Api, services: Services): void {
  const { hosts, queues, cloud } = services;
  // A message for each, so that a host that is slow to fail holds up no other.
  const check = (changed: Host[]) => inParallel(changed, ({ name }) => queues.check({ hosts: [name] }));

  async function change(name: string, how: (host: Host) => Host, subject: Subject = "fleet or host"): Promise<Host[]> {
    const { hosts: all } = await readHosts(services);
    const ofFleet = all.filter(({ fleet }) => fleet === name);
    const named =
      ofFleet.length > 0 || subject !== "fleet or host" ? ofFleet : all.filter((host) => host.name === name);
    if (named.length === 0 && subject !== "cloud fleet")
      throw new ApiError(404, `No ${subject} is named ${JSON.stringify(name)}.`);
    const changed = (await inParallel(named, (host) => hosts.update(host.name, how, host))).filter(
      (host) => host !== undefined,
    );
    await Promise.all([check(changed), queues.dispatch({ hosts: changed.map((host) => host.name) })]);
    return changed;
  }

  const isCloud = async (name: string) => (await cloudFleets(services)).some((fleet) => fleet.name === name);

  async function apply(name: string, request: BodyOf<"PUT /v1/fleets/{name}">): Promise<FleetView> {
    if ("nodes" in request) return applyCloudFleet(services, request);
    if (await isCloud(name)) throw new ApiError(409, `${name} is a cloud fleet. Give your own hosts another name.`);
    const applied = await applyFleet(services, name, request);
    await check(applied);
    return fleetOf(name, applied);
  }

  async function drain(name: string, { undo, reason }: QueryOf<"POST /v1/fleets/{name}/drain">): Promise<FleetView> {
    if (await isCloud(name))
      throw new ApiError(
        409,
        "A cloud fleet cannot be drained, since it would launch more instances. Drain one of its hosts, or apply it with fewer nodes.",
      );
    const withIntent = (host: Host): Host =>
      undo
        ? { ...host, intent: "serve", drainReason: undefined }
        : { ...host, intent: "drain", drainReason: reason ?? host.drainReason };
    return fleetOf(name, await change(name, (host) => (isLeaving(host) ? host : withIntent(host))));
  }

  async function remove(name: string, { force, fleetOnly }: QueryOf<"DELETE /v1/fleets/{name}">): Promise<FleetView> {
    const intent = force ? "evict" : "remove";
    if (name === LOCAL_FLEET) throw new ApiError(409, "The local fleet cannot be removed, only drained.");
    const applied = await cloud?.store.applied.get(name);
    if (!applied && (await isCloud(name)))
      throw new ApiError(
        409,
        `${name} is defined in the stack. Take it out of the construct's fleets, or remove its hosts by name.`,
      );
    const leave = (host: Host): Host => {
      // Whether a host can be cleaned up is for a fresh try to say.
      const silence = intent === "remove" && isIdle(host) ? undefined : host.silence;
      return host.intent === "evict" ? host : { ...host, intent, silence, drainReason: undefined };
    };
    if (!applied) return fleetOf(name, await change(name, leave, fleetOnly ? "fleet" : "fleet or host"));
    // The hosts are marked before the record is deleted. After that they may belong to the stack's own fleet of this name,
    // which a repeat of this request could not remove.
    await change(name, leave, "cloud fleet");
    await cloud?.store.remove(applied);
    // More may have been launched in between.
    return fleetOf(name, await change(name, leave, "cloud fleet"));
  }

  serve(api, "GET /v1/fleets", async ({ query, access, reply }) => {
    const names = await hosts.names(batchSizes.hostPage + 1, query.cursor);
    const page = names.slice(0, batchSizes.hostPage);
    const found = await hosts.getAll(page, skipUnreadable(services));
    return reply({
      fleets: fleetsOf(found, await cloudFleets(services), (reservation) => access.allows("read", reservation)),
      next: (names.length > page.length && page.at(-1)) || null,
    });
  });

  serve(api, "PUT /v1/fleets/{name}", async ({ params: { name }, body, access, reply }) =>
    reply(await access.perform("fleet.apply", { name }, () => apply(name, body)), 202),
  );

  serve(api, "POST /v1/fleets/{name}/drain", async ({ params: { name }, query, access, reply }) =>
    reply(
      await access.perform("fleet.drain", { name }, () => drain(name, query), query.undo ? "undone" : query.reason),
    ),
  );

  serve(api, "DELETE /v1/fleets/{name}", async ({ params: { name }, query, access, reply }) => {
    const work = () => remove(name, query);
    return reply(await access.perform("fleet.remove", { name }, work, query.force ? "by force" : undefined), 202);
  });
}
