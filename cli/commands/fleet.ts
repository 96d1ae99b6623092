import type { FleetView, HostView } from "../../core/api/fleet-view.ts";
import { counted, dollars, formatSize } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { Failure, inTermsOfFlags } from "../failure.ts";
import { Backoff } from "../follow.ts";
import { titledColumns } from "../render/table.ts";
import { colorsFor, plain, printJson, printLines, write } from "../render/text.ts";

interface Options {
  json?: boolean;
}

export async function ls(client: Client, { json }: Options): Promise<number> {
  const fleets = await client.fleets();
  await (json ? printJson(fleets) : printFleets(fleets));
  return 0;
}

export async function drain(
  client: Client,
  name: string,
  { json, undo = false, wait, reason }: Options & { undo?: boolean; wait?: boolean; reason?: string },
): Promise<number> {
  const draining = await client.drain(name, undo, reason).catch((error) => Promise.reject(inTermsOfFlags(error)));
  // A private team's jobs are not listed, but their room is counted.
  const areEmpty = (hosts: HostView[]) => hosts.every(({ reserved }) => reserved.memoryBytes === 0);
  const fleet = wait ? await watchFleet(client, draining, areEmpty) : draining;
  await (json ? printJson(fleet) : printFleets([fleet]));
  return 0;
}

export async function rm(
  client: Client,
  name: string,
  { json, force = false, detach }: Options & { force?: boolean; detach?: boolean },
) {
  const leaving = await client.removeFleet(name, force);
  const isStuck = ({ state, answers, instance, reason }: HostView) =>
    instance
      ? state === "terminating" && !!reason?.includes("could not be terminated")
      : !force && state === "removing" && !answers;
  const left = detach ? leaving : await watchFleet(client, leaving, (hosts) => hosts.every(isStuck));
  if (!detach && left.hosts.length > 0) {
    const causes = left.hosts.map((host) => `${host.name} cannot be cleaned up yet: ${host.reason}`);
    throw new Failure(
      [...causes, `Berth keeps trying. To skip the cleanup: berth fleet rm --force ${name}`].join("\n"),
    );
  }
  for (const host of force ? leaving.hosts.filter(({ answers, instance }) => !answers && !instance) : []) {
    const rest = "its containers (label berth.shim), its shim and ~/.berth-shim may still be there";
    await write(process.stderr, `berth: ${host.name} (${host.address}) was not answering, so ${rest}.\n`);
  }
  const names = leaving.hosts.map((host) => host.name);
  const done = `${detach ? "Removing" : "Removed"} ${names.join(", ") || name}.\n`;
  await (json ? printJson({ [detach ? "removing" : "removed"]: names }) : write(process.stdout, done));
  return 0;
}

/** Reports each change in the hosts of `from`, until they are `settled`. */
export async function watchFleet(
  client: Client,
  from: FleetView,
  settled: (hosts: HostView[]) => boolean,
): Promise<FleetView> {
  const backoff = new Backoff();
  const said = new Map<string, string>();
  const everListed = new Set<string>();
  for (let { hosts } = from; ; await backoff.pause()) {
    for (const { name, address, state, reason, jobs } of hosts) {
      const waitsFor =
        state === "removing" && jobs.length > 0
          ? `it still has ${counted(jobs.length, "job")}, which --force would end. The removal continues if you press Ctrl-C`
          : null;
      const draining = state === "draining" && jobs.length > 0 && `it still has ${counted(jobs.length, "job")}`;
      const why = state === "enrolling" ? null : [reason ?? waitsFor, draining].filter(Boolean).join("; ");
      const news = `berth: ${name}${address ? ` (${address})` : ""}: ${state}${why ? `: ${plain(why)}` : ""}\n`;
      if (said.get(name) !== news) await write(process.stderr, news);
      said.set(name, news);
    }
    if (settled(hosts)) return { ...from, hosts };
    const listed = (await client.fleets()).flatMap((fleet) => fleet.hosts);
    for (const { name } of listed) everListed.add(name);
    // The list lags, so a host that is missing from it is only gone if it was leaving, or has been listed before.
    hosts = hosts.flatMap(
      (host) =>
        listed.find(({ name }) => name === host.name) ??
        (host.state === "removing" || host.state === "terminating" || everListed.has(host.name) ? [] : host),
    );
  }
}

export async function printFleets(fleets: FleetView[]): Promise<void> {
  const colors = colorsFor(process.stdout);
  const row = (fleet: string, { name, address, instance, price, state, reason, capacity, reserved }: HostView) => [
    fleet,
    name,
    instance
      ? `${instance.type}, ${instance.market}, ${dollars(instance.price)}`
      : (address ?? "") + (price === undefined ? "" : `, ${dollars(price)}`),
    (reason ? colors.red : state === "ready" ? colors.green : colors.yellow)(state),
    capacity ? `${reserved.cpus} / ${capacity.cpus}` : "",
    capacity ? `${reserved.memoryBytes && formatSize(reserved.memoryBytes)} / ${formatSize(capacity.memoryBytes)}` : "",
    capacity?.gpus.length ? `${reserved.gpus.length} / ${capacity.gpus.length}` : "",
    capacity ? formatSize(capacity.diskBytes) : "",
    plain(reason ?? ""),
  ];
  const titles = ["FLEET", "HOST", "WHERE", "STATE", "CPUS", "MEMORY", "GPUS", "FREE DISK", "REASON"];
  const summary = (name: string, { nodes, problem }: NonNullable<FleetView["cloud"]>, count: number) => [
    ...[name, "", `EC2, ${count} of ${nodes.min}..${nodes.max ?? ""}`, "", "", "", "", ""],
    plain(problem ?? ""),
  ];
  const rows = fleets.flatMap(({ name, cloud, hosts }) => [
    ...(cloud ? [summary(name, cloud, hosts.length)] : []),
    ...hosts.map((host) => row(name, host)),
  ]);
  await printLines(titledColumns(titles, rows));
  // Release 0.1.0 sends no warnings.
  for (const { name, warnings = [] } of fleets.flatMap(({ hosts }) => hosts)) {
    for (const { message, hint } of warnings)
      await write(process.stderr, `berth: warning: ${name}: ${plain(message)} ${plain(hint)}\n`);
  }
}
