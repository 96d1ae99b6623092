// What people do in a run, through the real client. They send a request again until it has an answer.

import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { Client } from "../../../cli/client.ts";
import { follow } from "../../../cli/follow.ts";
import { GiB, HOUR, MINUTE, SECOND } from "../../../core/units.ts";
import { writeTar } from "../../../transfer/tar.ts";
import { checkUsage } from "../audit/costs.ts";
import { Machine } from "../hosts/machine.ts";
import { addJob, fileOf, INPUT, SECRETS, secretValue } from "./jobs.ts";

export function clientOf(world, caller = "user") {
  return new Client(async (path, request) => {
    for (let pauseMs = 2 * SECOND; ; pauseMs = Math.min(1.5 * pauseMs, MINUTE)) {
      const response = await world.request(path, { ...request, headers: { ...request?.headers, "x-caller": caller } });
      if (response.status < 500) return response;
      await world.time.sleep(world.chance.between(pauseMs / 4, pauseMs));
    }
  });
}

/** A stack takes arrays, pipelines and schedules only once it has switched to format 2. Gives the id of what was made. */
export async function untilAccepted(world, submit) {
  for (; ; await world.time.sleep(20 * SECOND)) {
    const made = await submit().catch((error) => (error.status === 409 ? undefined : Promise.reject(error)));
    if (made) return made.id;
  }
}

/** Applies an SSH fleet of machines with these sizes, and returns the machines. */
export async function applyOwnFleet(world, sizes, fleet = "own") {
  const usual = { cpus: 4, memoryBytes: 16 * GiB, diskBytes: 100 * GiB };
  const machines = sizes.map(
    (size, index) => new Machine(world, { ...usual, ...size, fleet, name: `${fleet}-${index}` }),
  );
  for (const machine of machines) world.machines.set(machine.name, machine);
  const hosts = machines.map(({ name }) => ({
    hops: [{ hostname: name, port: 22, user: "ops", keys: ["key"], hostKeys: [] }],
  }));
  await clientOf(world).applyFleet(fleet, { hosts, privateKeys: { key: secretValue("key") } });
  return machines;
}

/** The same, and then waits until each host has been enrolled. */
export async function addOwnFleet(world, sizes, fleet = "own") {
  const machines = await applyOwnFleet(world, sizes, fleet);
  await world.until(() => machines.every(({ name }) => world.audit.hosts.get(name)?.enrolment.installed));
  return machines;
}

/** They are put straight into Parameter Store, which takes only three writes a second. */
export function setSecrets({ parameters }) {
  for (const name of SECRETS) parameters.values.set(`/berth/secrets/${name}`, secretValue(name));
}

/** Submits a job, and follows or stops it if its traits say so. Returns the job once it has been accepted. */
export async function submit(world, traits) {
  const job = addJob(world, traits);
  const client = clientOf(world, job.owner);
  const archive = job.hasFiles ? await uploadInput(world, client) : undefined;
  const send = () => client.submit(fileOf(job, archive), String(job.index));
  if (job.hasIdlePolicy) await untilAccepted(world, send);
  const view = await send();
  world.note(`job ${job.index} is ${view.id}`, JSON.stringify(traits));
  world.audit.sawAccepted(job, view.id);
  if (job.isFollowed) void read(world, job, view);
  if (job.stopAfterSeconds !== undefined)
    void world.time.sleep(job.stopAfterSeconds * SECOND).then(() => stop(world, job));
  return job;
}

/** Submits jobs one after another. `traitsOf` is given each one's index. */
export async function submitMany(world, count, traitsOf) {
  const jobs = [];
  for (let index = 0; index < count; index++) jobs.push(await submit(world, traitsOf(index)));
  return jobs;
}

/** Submits a job, and returns it once it has its verdict. */
export async function runToEnd(world, traits, everyMs) {
  const job = await submit(world, traits);
  await world.until(() => job.record.verdict, everyMs);
  return job;
}

export const untilInstancesReady = (world, count) =>
  world.until(() => [...world.audit.hosts.values()].filter(({ instance }) => instance?.readyAt).length === count);

/** Lets everything end, and then asks what it all cost. */
export async function endRun(world) {
  await world.settle();
  const giveUpAt = world.time.now() + HOUR;
  const isCounted = () => ![...world.table.items.values()].some(({ lane }) => lane === "charges");
  await world.until(() => isCounted() || world.time.now() > giveUpAt, MINUTE);
  if (world.audit.leftovers().length === 0) checkUsage(world, await clientOf(world).usage({ since: "3d" }));
}

export async function stop(world, job) {
  world.note("a user stops", job.id);
  job.stopAskedAt = world.time.now();
  await clientOf(world).stop(job.id);
  job.stopTakenAt = world.time.now();
}

/**
 * Gives whether the API accepted the removal. It answers 404 if a repeated request finds that the job has gone, and if
 * the request reaches release 0.1.0, which has no such route.
 */
export async function requestRemoval(world, id) {
  try {
    await clientOf(world).call("POST", `/v1/jobs/${id}/remove`);
    return true;
  } catch (error) {
    if (error.status === 404) return false;
    throw error;
  }
}

async function read(world, job, view) {
  const reader = world.audit.addReader(job);
  let attempt = 1;
  await follow(clientOf(world), view, {
    clock: world.time,
    onJob(_, beingRead) {
      attempt = beingRead;
    },
    onFrame: async ({ bytes }) => reader.saw(attempt, bytes.toString()),
  });
  reader.finish();
}

export async function uploadInput({ bucket }, client) {
  const content = Buffer.from(INPUT.content);
  const file = { name: ".", type: "file", mode: 0o644, size: content.length, mtime: new Date(0), body: [content] };
  const tar = await buffer(writeTar([file]));
  const archive = { sha256: createHash("sha256").update(tar).digest("hex"), bytes: tar.length };
  const { upload } = await client.uploadTicket(archive);
  if (upload) bucket.put(upload.url, tar);
  return archive;
}
