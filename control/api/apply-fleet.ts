// Makes a fleet's hosts be the ones in the request: adds the new, updates the known, and removes the rest.
import { createHash } from "node:crypto";
import { type Host, isLeaving, latestAccess, newHost } from "../../core/host/host.ts";
import { addressOf, type FleetRequest, type Hop, keyPath, routeOf, type SshAccess } from "../../core/host/ssh.ts";
import { newHostIdentity } from "../hosts/identity.ts";
import { dropUnusedKeys, keysOf } from "../hosts/keys.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { ApiError } from "./problem.ts";

const routeTo = (host: Host) => routeOf(latestAccess(host)?.hops ?? []);
const lastAddress = (hops: Hop[] = []) => routeOf(hops.slice(-1));

/** Returns the fleet's hosts, with those that are now on their way out. */
export async function applyFleet(services: Services, fleet: string, request: FleetRequest): Promise<Host[]> {
  const { hosts, secrets } = services;
  const all = await hosts.all();
  const before = all.filter((host) => host.fleet === fleet);
  const keys = new Map<string, string>();
  const routes = request.hosts.map(({ hops }) =>
    hops.map((hop) => ({ ...hop, keys: hop.keys.map((name) => storedName(request, name, keys)) })),
  );
  const { matched, unlisted } = match(routes, fleet, all);
  // Whatever is going to be refused is refused before the first write.
  for (const { known, hops } of matched) if (known) configured(known, hops, request);

  const storeKeys = () => inParallel([...keys], ([name, key]) => secrets.put(keyPath(fleet, name), key));
  await storeKeys();
  const taken = new Set(all.map(({ name }) => name));
  const listed = await inParallel([...matched.entries()], async ([index, { known, hops }]) => {
    const { clusterAddress } = request.hosts[index] ?? {};
    const applied = (host: Host) => ({ ...configured(host, hops, request), clusterAddress });
    const updated = known && (await hosts.update(known.name, applied));
    // A name is used again after a removal. Its revisions must not be, or a copy of the old record would pass for the new.
    const fresh = { ...newHost("", fleet), revision: services.clock.now() };
    return updated ?? add(services, taken, applied(fresh));
  });
  await hosts.noteNew(listed.map(({ name }) => name));
  const leaving = await inParallel(unlisted, ({ name }) =>
    hosts.update(name, (host) => (isLeaving(host) ? host : { ...host, intent: "remove" })),
  );
  await dropUnusedKeys(services, keysOf(before));
  // Again, since a removal that did not yet see the new hosts may have deleted one.
  await storeKeys();
  return [...listed, ...leaving.filter((host) => host !== undefined)];
}

/** Pairs each route with the host that it led to before, or that has only moved behind another jump host. */
function match(routes: Hop[][], fleet: string, all: Host[]) {
  const byRoute = new Map(all.map((host) => [routeTo(host), host]));
  const listed = new Set<string>();
  for (const route of routes.map(routeOf)) {
    const owner = byRoute.get(route);
    if (owner && owner.fleet !== fleet)
      throw new ApiError(409, `${route} is already ${owner.name}, and a host can be in only one fleet.`);
    if (listed.has(route)) throw new ApiError(400, `${route} is listed twice.`);
    listed.add(route);
  }
  const unlisted = all.filter((host) => host.fleet === fleet && !listed.has(routeTo(host)));
  const matched = routes.map((hops) => {
    const moved = unlisted.findIndex(({ ssh }) => lastAddress(ssh?.hops) === lastAddress(hops));
    return { hops, known: byRoute.get(routeOf(hops)) ?? (moved < 0 ? undefined : unlisted.splice(moved, 1)[0]) };
  });
  return { matched, unlisted };
}

/** A key is stored under its digest, so that hosts share it and a changed one gets a new name. */
function storedName({ privateKeys }: FleetRequest, name: string, keys: Map<string, string>): string {
  const key = Object.hasOwn(privateKeys, name) ? privateKeys[name] : undefined;
  if (!key) throw new ApiError(400, `A hop uses the key ${JSON.stringify(name)}, which privateKeys does not have.`);
  const digest = createHash("sha256").update(key).digest("hex").slice(0, 32);
  keys.set(digest, key);
  return digest;
}

function configured(host: Host, hops: Hop[], request: FleetRequest): Host {
  const { agent, env, node, acceptNewKeys, allow, default_image, price } = request;
  const installed = host.enrolment?.installed;
  // Another user has another home, where neither the shim nor its jobs would be found.
  const [was, is] = [host.ssh?.hops.at(-1)?.user, hops.at(-1)?.user];
  if (installed && was !== is) {
    throw new ApiError(409, `${host.name} was set up as ${was}. To use ${is}, first run: berth fleet rm ${host.name}`);
  }
  const { installId, doorbellToken } = host.ssh ?? newHostIdentity();
  const ssh: SshAccess = {
    hops: acceptNewKeys || !installed ? hops : hops.map((hop) => keepingPins(hop, host)),
    installId,
    doorbellToken,
    agent,
    env,
    node,
  };
  // An enrolment under the old settings loses its lease. A removal that is under way has to finish first.
  const leasedUntil = isLeaving(host) ? (host.enrolment?.leasedUntil ?? 0) : 0;
  const enrolment = { installed, requested: true, notBefore: 0, leasedUntil, pending: installed ? ssh : undefined };
  return {
    ...host,
    ssh: installed ? host.ssh : ssh,
    rules: { allow, default_image },
    price,
    enrolment,
    intent: isLeaving(host) ? "serve" : host.intent,
  };
}

function keepingPins(hop: Hop, { ssh }: Host): Hop {
  const pinned = ssh?.hops.findLast((old) => addressOf(old) === addressOf(hop))?.hostKeys ?? [];
  if (pinned.length === 0) return hop;
  const hostKeys = hop.hostKeys.length === 0 ? pinned : pinned.filter((key) => hop.hostKeys.includes(key));
  if (hostKeys.length > 0) return { ...hop, hostKeys };
  const message = `The host key that you have for ${addressOf(hop)} is not the one that Berth has pinned. To use your key instead, apply with --accept-new-keys.`;
  throw new ApiError(409, message);
}

async function add({ hosts }: Services, taken: Set<string>, host: Host): Promise<Host> {
  for (let index = 0; ; index++) {
    const name = `${host.fleet}-${index}`;
    if (taken.has(name)) continue;
    taken.add(name);
    if (await hosts.create(name, { ...host, name })) return { ...host, name };
    // The same request, sent twice, may have got there first.
    const rival = await hosts.get(name);
    if (rival && routeTo(rival) === routeTo(host)) return rival;
  }
}
