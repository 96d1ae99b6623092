import { fleetsOf } from "../../core/api/fleet-view.ts";
import { queries } from "../../core/api/routes.ts";
import { cloudFleetFile } from "../../core/capacity/fleet.ts";
import { type Host, isIdle, isLeaving, LOCAL_FLEET } from "../../core/host/host.ts";
import { fleetName, fleetRequest } from "../../core/host/ssh.ts";
import { batchSizes } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { readHosts } from "../queue/read-hosts.ts";
import { applyFleet } from "./apply-fleet.ts";
import type { Api } from "./caller.ts";
import { requireAdmin } from "./caller.ts";
import { applyCloudFleet, cloudFleets } from "./cloud-fleets.ts";
import { ApiError, jsonBody, parsed, parseQuery } from "./problem.ts";

/** In these routes `:name` is a fleet's, or one host's. */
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

  api.get("/v1/fleets", async (context) => {
    const names = await hosts.names(batchSizes.hostPage + 1, parseQuery(queries.fleets, context.req.query()).cursor);
    const page = names.slice(0, batchSizes.hostPage);
    return context.json({
      fleets: fleetsOf(await hosts.getAll(page), await cloudFleets(services)),
      next: names.length > page.length ? page.at(-1) : null,
    });
  });

  api.use("/v1/fleets/:name/*", (context, next) => {
    requireAdmin(context.var.caller);
    services.log.info("fleet changed", {
      method: context.req.method,
      path: context.req.path,
      caller: context.var.caller.name,
    });
    return next();
  });

  api.put("/v1/fleets/:name", async (context) => {
    const name = context.req.param("name");
    if (name === LOCAL_FLEET || !fleetName.safeParse(name).success)
      throw new ApiError(400, "That is not a name that a fleet can have.");
    const body = await jsonBody(context);
    if ("nodes" in Object(body))
      return context.json(await applyCloudFleet(services, parsed(cloudFleetFile, { ...Object(body), name })), 202);
    if (await isCloud(name)) throw new ApiError(409, `${name} is a cloud fleet. Give your own hosts another name.`);
    const applied = await applyFleet(services, name, parsed(fleetRequest, body));
    await check(applied);
    return context.json(fleetsOf(applied)[0], 202);
  });

  api.post("/v1/fleets/:name/drain", async (context) => {
    const intent = parseQuery(queries.drain, context.req.query()).undo ? "serve" : "drain";
    if (await isCloud(context.req.param("name")))
      throw new ApiError(
        409,
        "A cloud fleet would only launch more. Drain one of its hosts, or apply it with fewer nodes.",
      );
    const changed = await change(context.req.param("name"), (host) => (isLeaving(host) ? host : { ...host, intent }));
    return context.json(fleetsOf(changed)[0] ?? null);
  });

  api.delete("/v1/fleets/:name", async (context) => {
    const intent = parseQuery(queries.remove, context.req.query()).force ? "evict" : "remove";
    if (context.req.param("name") === LOCAL_FLEET)
      throw new ApiError(409, "The local fleet cannot be removed, only drained.");
    const name = context.req.param("name");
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
    return context.json(fleetsOf(changed)[0] ?? { name, cloud: null, hosts: [] }, 202);
  });
}
