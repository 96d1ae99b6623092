import { dirname } from "node:path";
import pLimit from "p-limit";
import type { ZodType } from "zod";
import { cloudFleetFile } from "../../core/capacity/fleet.ts";
import { messageOf } from "../../core/errors.ts";
import { routeOf } from "../../core/host/ssh.ts";
import { type FleetFile, fleetFile } from "../../core/spec/fleet-file.ts";
import { describeProblem, parseDocument } from "../../core/spec/problems.ts";
import { teamFile } from "../../core/spec/team-file.ts";
import type { Client } from "../client.ts";
import { exitCodes, usageError } from "../failure.ts";
import { fillEnv, isFields, type JobSource, nameFrom, statedIn } from "../job-source.ts";
import { printJson, tell } from "../render/text.ts";
import { readYaml, type YamlFile } from "../yaml-file.ts";
import { printFleets, watchFleet } from "./fleet.ts";
import { check as checkJob, printSpec, type RunOptions, run } from "./run.ts";
import { printTeams } from "./team.ts";

type Source = JobSource & { file: string };

export async function apply(
  client: Client,
  source: Source,
  options: RunOptions & { acceptNewKeys?: boolean },
): Promise<number> {
  const yaml = await readYaml(source.file);
  const team = teamIn(yaml, source);
  if (team) {
    const applied = await client.applyTeam({ ...team, name: parsed(teamFile, team, yaml).name });
    await (options.json ? printJson(applied) : printTeams([applied]));
    if (!options.json) tell(`Applied the team ${applied.name}.`);
    return 0;
  }
  const document = fleetIn(yaml, source);
  if (!document) return run(client, { ...source, yaml }, { ...options, isApplying: true });
  if ("nodes" in document) {
    const { name, nodes } = parsedCloud(document, yaml);
    const fleet = await client.applyFleet(name, { ...document, nodes: document.nodes });
    await (options.json ? printJson(fleet) : printFleets([fleet]));
    if (!options.json) tell(`Applied the fleet ${name}.`);
    if (fleet.hosts.length < nodes.min)
      tell("The fleet's instances are starting in the background. To check on them: berth fleet ls");
    return 0;
  }
  const fleet = parsed(fleetFile, document, yaml);
  const request = await resolveHosts(fleet, yaml, source);
  const applied = await client.applyFleet(fleet.name, { ...request, acceptNewKeys: options.acceptNewKeys ?? false });
  const final = options.detach
    ? applied
    : await watchFleet(client, applied, (hosts) => hosts.every(({ state }) => state !== "enrolling"));
  await (options.json ? printJson(final) : printFleets([final]));
  return !options.detach &&
    final.hosts.some(({ state, reason, drainReason }) => reason && reason !== drainReason && state !== "removing")
    ? exitCodes.berth
    : 0;
}

export async function check(source: Source, options: RunOptions): Promise<number> {
  const yaml = await readYaml(source.file);
  const team = teamIn(yaml, source);
  const document = fleetIn(yaml, source);
  if ((team || document) && options.asFile) throw usageError("--as-file works only with a job or pipeline file.");
  if (team) return printSpec(parsed(teamFile, team, yaml), options).then(() => 0);
  if (!document) return checkJob({ ...source, yaml }, options);
  if ("nodes" in document) {
    const { format: _, revision: __, ...shown } = parsedCloud(document, yaml);
    await printSpec(shown, options);
  } else {
    const fleet = parsed(fleetFile, document, yaml);
    const { privateKeys: _, agent: __, ...shown } = await resolveHosts(fleet, yaml, source);
    await printSpec({ name: fleet.name, ...shown }, options);
  }
  return 0;
}

/** Returns nothing if the file is of another type. */
function documentIn({ content }: YamlFile, file: string, type: string): Record<string, unknown> | undefined {
  if (!isFields(content) || String(content.type).toLowerCase() !== type) return undefined;
  return { name: nameFrom(file).toLowerCase(), ...statedIn(content) };
}

function teamIn(yaml: YamlFile, { file }: Source): Record<string, unknown> | undefined {
  const document = documentIn(yaml, file, "team");
  // Elsewhere a key with no value is as good as absent. Here that would allow everything, where nothing may be meant.
  const empty = document && ["fleets", "secrets", "roles", "images"].find((key) => Object(yaml.content)[key] === null);
  if (empty) throw usageError(`${yaml.locate([empty])}: ${empty}: has no value. To allow none, write [].`);
  return document;
}

function fleetIn(yaml: YamlFile, { file, env }: Source): Record<string, unknown> | undefined {
  const document = documentIn(yaml, file, "fleet");
  if (!document) return undefined;
  fillEnv(document, [], env);
  if ("nodes" in document || "ssh_config" in document) return document;
  throw usageError(`${file}: a fleet needs ssh_config, for your own hosts, or nodes, such as 0..4, for EC2 instances.`);
}

function parsed<T>(schema: ZodType<T>, document: unknown, yaml: YamlFile): T {
  const result = parseDocument(schema, document);
  if (result.ok) return result.value;
  throw usageError(
    result.problems.map((problem) => `${yaml.locate(problem.path)}: ${describeProblem(problem)}`).join("\n"),
  );
}

function parsedCloud(document: unknown, yaml: YamlFile) {
  const fleet = parsed(cloudFleetFile, document, yaml);
  for (const warning of fleet.warnings) tell(warning);
  return fleet;
}

async function resolveHosts(
  { ssh_config: config, env, node, allow, default_image, price }: FleetFile,
  yaml: YamlFile,
  source: Source,
) {
  const { SshSettings } = await import("../ssh-settings.ts");
  const settings = new SshSettings(dirname(source.file), source.env);
  const { user, port, identity_file } = config;
  const hosts = await pLimit(8).map(config.hosts, async (host, index) => {
    const login = { user, port, identity_file, ...host };
    const jump = host.proxy_jump ?? config.proxy_jump;
    // A jump host that names no user or key of its own takes the fleet's.
    const hops = await settings.route(login, jump && { user, identity_file, ...jump }).catch((error) => {
      throw usageError(`${yaml.locate(["ssh_config", "hosts", index])}: ${host.hostname}: ${messageOf(error)}.`);
    });
    return { hops, clusterAddress: host.internal_ip ?? config.network };
  });
  const routes = hosts.map(({ hops }) => routeOf(hops));
  const twice = routes.findIndex((route, index) => routes.indexOf(route) < index);
  if (twice >= 0) throw usageError(`${yaml.locate(["ssh_config", "hosts", twice])}: ${routes[twice]} is listed twice.`);
  return { hosts, env, node, allow, default_image, price, privateKeys: settings.privateKeys, agent: settings.agent };
}
