import { fleetOf, fleetsOf } from "../../core/api/fleet-view.ts";
import { type Host, isIdle, isLeaving, LOCAL_FLEET } from "../../core/host/host.ts";
import { batchSizes } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { readHosts } from "../queue/read-hosts.ts";
import { skipUnreadable } from "../unreadable.ts";
import { applyFleet } from "./apply-fleet.ts";
import type { Caller } from "./caller.ts";
import { applyCloudFleet, cloudFleets } from "./cloud-fleets.ts";
import { ApiError } from "./problem.ts";
import { type Api, serve } from "./router.ts";

/** In these routes `{name}` is a fleet's, or one host's. */
export function addFleetRoutes(api: Api, services: Services): void {
  const { hosts, queues, cloud } = services;
  // A message for each, so that a host that is slow to fail holds up no other.
  const check = (changed: Host[]) => inParallel(changed, ({ name }) => queues.check({ hosts: [name] }));

  async function change(name: string, how: (host: Host) => Host, mayBeEmpty = false): Promise<Host[]> {
    const { hosts: all } = await readHosts(services);
    const ofFleet = all.filter(({ fleet }) => fleet === name);
    const named = ofFleet.length > 0 ? ofFleet : all.filter((host) => host.name === name);
    if (named.length === 0 && !mayBeEmpty)
      throw new ApiError(404, `No fleet or host is named ${JSON.stringify(name)}.`);
    const changed = (await inParallel(named, (host) => hosts.update(host.name, how, host))).filter(
      (host) => host !== undefined,
    );
    await Promise.all([check(changed), queues.dispatch({ hosts: changed.map((host) => host.name) })]);
    return changed;
  }

  const isCloud = async (name: string) => (await cloudFleets(services)).some((fleet) => fleet.name === name);

  const logChange = (change: string, name: string, caller: Caller) =>
    services.log.info("fleet changed", { change, name, caller: caller.name });

  serve(api, "GET /v1/fleets", async ({ query, reply }) => {
    const names = await hosts.names(batchSizes.hostPage + 1, query.cursor);
    const page = names.slice(0, batchSizes.hostPage);
    return reply({
      fleets: fleetsOf(await hosts.getAll(page, skipUnreadable(services)), await cloudFleets(services)),
      next: (names.length > page.length && page.at(-1)) || null,
    });
  });

  serve(api, "PUT /v1/fleets/{name}", async ({ params: { name }, body, caller, reply }) => {
    logChange("apply", name, caller);
    if ("nodes" in body) return reply(await applyCloudFleet(services, body), 202);
    if (await isCloud(name)) throw new ApiError(409, `${name} is a cloud fleet. Give your own hosts another name.`);
    const applied = await applyFleet(services, name, body);
    await check(applied);
    return reply(fleetOf(name, applied), 202);
  });

  serve(api, "POST /v1/fleets/{name}/drain", async ({ params: { name }, query, caller, reply }) => {
    const intent = query.undo ? "serve" : "drain";
    logChange(intent, name, caller);
    if (await isCloud(name))
      throw new ApiError(
        409,
        "A cloud fleet would only launch more. Drain one of its hosts, or apply it with fewer nodes.",
      );
    return reply(fleetOf(name, await change(name, (host) => (isLeaving(host) ? host : { ...host, intent }))));
  });

  serve(api, "DELETE /v1/fleets/{name}", async ({ params: { name }, query, caller, reply }) => {
    const intent = query.force ? "evict" : "remove";
    logChange(intent, name, caller);
    if (name === LOCAL_FLEET) throw new ApiError(409, "The local fleet cannot be removed, only drained.");
    const applied = await cloud?.store.applied.get(name);
    if (applied) await cloud?.store.remove(applied);
    else if (await isCloud(name))
      throw new ApiError(
        409,
        `${name} is the stack's own. Take it out of the construct's fleets, or remove its hosts by name.`,
      );
    const changed = await change(
      name,
      (host) => {
        // Whether a host can be cleaned up is for a fresh try to say.
        const silence = intent === "remove" && isIdle(host) ? undefined : host.silence;
        return host.intent === "evict" ? host : { ...host, intent, silence };
      },
      !!applied,
    );
    return reply(fleetOf(name, changed), 202);
  });
}
