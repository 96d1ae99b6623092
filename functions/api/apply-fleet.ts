// Makes a fleet's hosts be the ones in the request: adds the new, updates the known, and removes the rest.
import { createHash, randomBytes } from "node:crypto";
import { type Host, isLeaving, newHost } from "../../core/host.ts";
import { type FleetRequest, type Hop, routeOf, type SshAccess } from "../../core/ssh.ts";
import { dropUnusedKeys } from "../hosts/enrolment.ts";
import { keyPath } from "../hosts/ssh-link.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../services.ts";
import { Refusal } from "./problem.ts";

const routeTo = ({ ssh }: Host) => ssh && routeOf(ssh.hops);

/** Returns the fleet's hosts, with those that are now on their way out. */
export async function applyFleet(services: Services, fleet: string, request: FleetRequest): Promise<Host[]> {
  const { hosts, secrets } = services;
  const all = await hosts.all();
  const before = all.filter((host) => host.fleet === fleet);
  const keys = new Map<string, string>();
  const routes = new Map<string, Hop[]>();
  for (const { hops } of request.hosts) {
    const route = routeOf(hops);
    const owner = all.find((host) => host.fleet !== fleet && routeTo(host) === route);
    if (owner) throw new Refusal(409, `${route} is already ${owner.name}, and a host can be in only one fleet.`);
    if (routes.has(route)) throw new Refusal(400, `${route} is listed twice.`);
    routes.set(
      route,
      hops.map((hop) => ({ ...hop, keys: hop.keys.map((name) => storedName(request, name, keys)) })),
    );
  }

  const storeKeys = () => inParallel([...keys], ([name, key]) => secrets.put(keyPath(fleet, name), key));
  await storeKeys();
  const taken = new Set(all.map(({ name }) => name));
  const listed = await inParallel([...routes], async ([route, hops]) => {
    const known = before.find((host) => routeTo(host) === route);
    const updated = known && (await hosts.update(known.name, (host) => configured(host, hops, request)));
    return updated ?? add(services, taken, configured(newHost("", fleet), hops, request));
  });
  const leave = (host: Host): Host => (isLeaving(host) ? host : { ...host, intent: "remove" });
  const unlisted = await inParallel(
    before.filter((host) => !routes.has(routeTo(host) ?? "")),
    ({ name }) => hosts.update(name, leave),
  );
  const stillUsed = (host: Host) =>
    listed.some(({ name }) => name === host.name) &&
    host.ssh?.hops.every((hop) => hop.keys.every((name) => keys.has(name)));
  if (!before.every(stillUsed)) await dropUnusedKeys(services, before);
  // Again, since the removal of the last host that used one may have deleted it meanwhile.
  await storeKeys();
  return [...listed, ...unlisted.filter((host) => host !== undefined)];
}

/** A key is stored under its digest, so that hosts share it and a changed one gets a new name. */
function storedName({ privateKeys }: FleetRequest, name: string, keys: Map<string, string>): string {
  const key = Object.hasOwn(privateKeys, name) ? privateKeys[name] : undefined;
  if (!key) throw new Refusal(400, `A hop uses the key ${JSON.stringify(name)}, which privateKeys does not have.`);
  const digest = createHash("sha256").update(key).digest("hex").slice(0, 32);
  keys.set(digest, key);
  return digest;
}

function configured(host: Host, hops: Hop[], { agent, env, node, acceptNewKeys }: FleetRequest): Host {
  const pinned = (index: number) => (acceptNewKeys ? [] : (host.ssh?.hops[index]?.hostKeys ?? []));
  const ssh: SshAccess = {
    hops: hops.map((hop, index) => (pinned(index).length > 0 ? { ...hop, hostKeys: pinned(index) } : hop)),
    installId: host.ssh?.installId ?? randomBytes(8).toString("hex"),
    doorbellToken: host.ssh?.doorbellToken ?? randomBytes(32).toString("base64url"),
    agent,
    env,
    node,
  };
  // Another user has another home, where neither the shim nor its jobs would be found.
  const [was, is] = [host.ssh?.hops.at(-1)?.user, hops.at(-1)?.user];
  if (host.enrolment?.installed && was !== is) {
    throw new Refusal(409, `${host.name} was set up as ${was}. To use ${is}, first run: berth fleet rm ${host.name}`);
  }
  const enrolment = { installed: host.enrolment?.installed, requested: true, notBefore: 0 };
  return { ...host, ssh, enrolment, intent: isLeaving(host) ? "serve" : host.intent };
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
