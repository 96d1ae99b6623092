// Some faults show only where a certain kind of job meets a certain kind of trouble, which chance brings together in
// hardly any seed. A themed seed has nothing else.

import { batchSizes } from "../../core/limits.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { liveWithArray } from "./users/arrays.ts";
import { clusterAmongSmall, clusterBehindOlderJobs, launchShort, liveWithClusters } from "./users/clusters.ts";
import { remove, removeSourceOfRerun } from "./users/graphs.ts";
import { FEATURES } from "./users/jobs.ts";
import {
  largeAmongSmall,
  largeBehindOlderSmall,
  largeOfTeamWithItsShare,
  pressOnLimits,
  shareByWeight,
  spendBudget,
} from "./users/teams.ts";
import { addOwnFleet, endRun, runToEnd, setSecrets, submit, submitMany } from "./users/users.ts";

export const THEMED_SEEDS = 20;
const JOBS = 20;

const CLUSTER_FAULTS = {
  crash: 0.01,
  "lost reply": 0.01,
  "overlapping pass": 0.5,
  "lagging index": 0.5,
  "another sandbox": 0.5,
  "duplicate advance": 0.5,
  "stalled advance": 0.05,
  "shim crash": 0.005,
  reboot: 0.02,
};

/**
 * Each has its jobs' traits, or else a `story` that submits them. It may also have another number of `jobs`, its rates of faults, an EC2 fleet in place of SSH
 * hosts, or a way to `prepare` the world.
 */
const THEMES = {
  "jobs that write much of the disk that they reserve": { traits: FEATURES.disk },
  "spot instances that go with no notice": {
    cloud: { max: 4, idleSeconds: 60 },
    traits: () => ({ market: "spot", seconds: 240 }),
    rates: { "spot reclaim": 0.2, "lost event": 0.8 },
  },
  "retries whose writes lose their replies": {
    // Each job has a host to itself, so that no other job's sync makes good what its own has missed.
    hosts: 8,
    traits: () => ({ cpus: 4, seconds: 5, failingRuns: 1, retry: { events: ["error"] } }),
    prepare: loseRepliesToRequeues,
  },
  "a removed job and a queue that stands still, during an upgrade": {
    story: removeJobThenFillQueue,
    prepare: (world) => void world.oldFunctions.deploy(3 * MINUTE),
  },
  "a shim that dies while it holds secrets": { traits: FEATURES.secrets, rates: { "shim crash": 0.1 } },
  "an owner with few jobs beside one with many": {
    traits: (chance) => ({ cpus: 2, seconds: chance.between(20, 40), owner: chance.happens(0.2) ? "second" : "user" }),
  },
  "an execution that vanishes while its host cannot be dialled": {
    jobs: 1,
    traits: () => ({}),
    prepare(world) {
      // During an upgrade, the Run step keeps its token on the job's record, and otherwise apart from it.
      if (world.chance.happens(0.5)) void world.oldFunctions.deploy(5 * MINUTE);
      loseExecutionBetweenDials(world);
    },
  },
  "a bucket that is busy just as jobs store their outputs": {
    traits: () => ({ hasFiles: true, outputs: ["out"], seconds: 60 }),
    prepare: ({ faults, time }) => void time.sleep(90 * SECOND).then(() => faults.beginOutage("S3", 20 * MINUTE)),
  },
  "boots that fail before each of a job's attempts": {
    cloud: { max: 4, idleSeconds: 0 },
    jobs: 1,
    traits: FEATURES.impatience,
    rates: { "two of three boots fail for two hours": 1 },
  },
  "two busy teams with different weights": { hosts: 3, story: shareByWeight },
  "a large job among another team's small ones": { story: largeAmongSmall },
  "a team at its limits, while passes overlap and die": {
    cloud: { max: 4, idleSeconds: 0 },
    story: pressOnLimits,
    prepare: crashAfterFirstSlot,
    rates: { crash: 0.01, "lost reply": 0.01, "overlapping pass": 0.9, "lagging index": 0.5, "another sandbox": 0.5 },
  },
  "a budget that a running job uses up": { cloud: { max: 2, idleSeconds: 60 }, story: spendBudget },
  "GPUs that fall idle, while shims die": {
    cloud: { max: 3, idleSeconds: 60 },
    jobs: 6,
    traits: (chance) => ({
      gpus: chance.pick([1, 2]),
      hasIdlePolicy: chance.happens(0.8),
      busySeconds: chance.pick([0, 100, 400]),
      seconds: 600,
    }),
    rates: { "shim crash": 0.005 },
  },
  "jobs on several nodes that each want most of the hosts": { hosts: 4, story: liveWithClusters },
  "jobs on several nodes, while functions die and hosts reboot": {
    hosts: 4,
    story: liveWithClusters,
    rates: CLUSTER_FAULTS,
  },
  "jobs on several nodes that share a fleet's few instances": {
    cloud: { max: 4, idleSeconds: 60 },
    story: (world) => liveWithClusters(world, 3),
    rates: { ...CLUSTER_FAULTS, shortage: 0.1, "failed boot": 0.05 },
  },
  "a job on several nodes among small ones": { hosts: 3, story: clusterAmongSmall },
  "a launch for several nodes that comes up short": { cloud: { max: 6, idleSeconds: 60 }, story: launchShort },
  "secrets that cannot be read for longer than a step retries": {
    jobs: 6,
    traits: FEATURES.secrets,
    prepare: ({ faults, time }) =>
      void time.sleep(30 * SECOND).then(() => faults.beginOutage("Parameter Store", 50 * MINUTE)),
  },
  "a rerun that needs an output of a pipeline which has been removed": { story: removeSourceOfRerun },
  "a host that comes back while Berth itself is down": { story: repairHostDuringOutage },
  "a large job behind somebody else's older, small ones": { story: largeBehindOlderSmall },
  "a large job of a team that already has its share": { story: largeOfTeamWithItsShare },
  "a job on several nodes behind somebody else's older jobs": { story: clusterBehindOlderJobs },
  "arrays among more unreadable parents than one sweep takes, while functions die": {
    story: liveWithThreeArrays,
    rates: { crash: 0.02 },
    prepare: addUnreadableParents,
  },
  "a host whose reports take several pages, while its shim and functions die": {
    traits: (chance) => ({ cpus: 0.125, seconds: chance.pick([1, 150, 300]), lineSeconds: chance.pick([0, 10]) }),
    rates: { crash: 0.01, "shim crash": 0.005, "lost doorbell": 0.1 },
    // A thousand jobs on one host would take too long to simulate, so the limits are made smaller instead.
    prepare: (world) => Object.assign(world, { syncScale: 1 / 512 }),
  },
  "quiet jobs on the only host, which Berth is shut out of": { story: shutOutOfQuietJobs },
};

async function removeJobThenFillQueue(world) {
  const { id } = await runToEnd(world, { seconds: 1 });
  await remove(world, id);
  await submitMany(world, JOBS, () => ({ cpus: 4, seconds: 90 }));
}

/** The faults end before the arrays have to, since a sweep that sends hundreds of messages hardly ever survives them. */
function liveWithThreeArrays(world) {
  void world.time.sleep(10 * MINUTE).then(() => Object.assign(world.faults, { rates: {} }));
  return Promise.all([1, 2, 3].map(() => liveWithArray(world, { cpus: 4, seconds: 5 })));
}

/** They stand at both ends of the sweep's list of parents, and never leave it. */
function addUnreadableParents({ faults, table }) {
  for (let number = 0; number <= batchSizes.parents; number++) {
    const id = String(number).padStart(26, "0");
    const end = number % 2 === 0 ? "000" : "999";
    table.preload({ pk: `job#${id}`, lane: "parents", rank: `${end}#${id}`, revision: 0, record: "{" });
  }
  faults.record("damaged record");
}

/** The jobs' hour of waiting for their host passes during the outage, and the host's record still shows its fault. */
async function repairHostDuringOutage(world) {
  const { chance, faults, machines, time } = world;
  const [machine] = machines.values();
  const breakHost = chance.pick([(ms) => machine.cutOff(ms), (ms) => machine.engine.restart(ms)]);
  breakHost(30 * MINUTE);
  faults.excuse(30 * MINUTE);
  await time.sleep(5 * MINUTE);
  await submitMany(world, 3, () => ({}));
  await time.sleep(2 * MINUTE);
  faults.beginOutage(chance.pick(["Lambda", "DynamoDB", "table writes", "SQS"]), 65 * MINUTE);
}

/** No other host falls silent and the jobs have no news, so only the shim's heartbeats show that their host is alive. */
async function shutOutOfQuietJobs(world) {
  const { chance, faults, machines, time } = world;
  const jobs = await submitMany(world, 3, () => ({ seconds: 1200 }));
  await world.until(() => jobs.every(({ record }) => record.state === "running"));
  const ms = chance.between(10, 40) * MINUTE;
  faults.record("shut out", ms);
  for (const machine of machines.values()) machine.blockDials(ms);
  await time.sleep(ms);
}

/** A job's host cannot be dialled once its container is made, and the job's execution vanishes between two dials. */
export function loseExecutionBetweenDials({ audit, faults, time }) {
  const sawCreate = audit.sawCreate.bind(audit);
  audit.sawCreate = (container) => {
    sawCreate(container);
    container.machine.blockDials(MINUTE);
    faults.record("blocked dials", MINUTE);
    void time.sleep(30 * SECOND).then(() => faults.strikeNext("vanished execution"));
  };
}

/** The pass that takes the first slot in the ledger dies before it has written the record of that slot's host. */
function crashAfterFirstSlot({ audit, faults }) {
  const sawWrite = audit.sawWrite.bind(audit);
  audit.sawWrite = (key, text) => {
    sawWrite(key, text);
    if (key !== "ledger#instances" || Object.keys(JSON.parse(text).slots).length === 0) return;
    faults.strikeNext("crash");
    audit.sawWrite = sawWrite;
  };
}

/** Each write that closes an attempt and queues its job again lands, and its writer does not hear so. */
export function loseRepliesToRequeues({ audit, faults }, onLoss) {
  const sawWrite = audit.sawWrite.bind(audit);
  audit.sawWrite = (key, text) => {
    sawWrite(key, text);
    const { waiting } = JSON.parse(text ?? "{}");
    if (!waiting?.message.includes("Trying again")) return;
    faults.strikeNext("lost reply");
    onLoss?.();
  };
}

/** The themes take turns. `turn` counts this theme's seeds from 0. */
export function seedOfTheme(name, turn = 0) {
  const names = Object.keys(THEMES);
  if (!names.includes(name)) throw new Error(`There is no theme named "${name}".`);
  return (turn * names.length + names.indexOf(name) + 1) * THEMED_SEEDS - 1;
}

/** The seed by which every theme has had this many turns. */
export const lastSeedOfTurns = (turns) => turns * Object.keys(THEMES).length * THEMED_SEEDS - 1;

/** The seed's theme, if it has one. */
export function themeOf(seed) {
  const themes = Object.entries(THEMES).map(([name, theme]) => ({ name, ...theme }));
  return seed % THEMED_SEEDS === 19 ? themes[Math.floor(seed / THEMED_SEEDS) % themes.length] : undefined;
}

/** `strikeMachines` gives each machine its chance of each fault. */
export function runTheme(world, theme, strikeMachines) {
  const { chance, faults, time } = world;
  const { name, cloud, hosts = 1, jobs = JOBS, traits, story, rates = {}, prepare } = theme;
  world.note("world", JSON.stringify({ theme: name }));
  const runUser = async () => {
    await time.sleep(chance.between(0, 2 * MINUTE));
    await submit(world, traits(chance));
  };
  return world.run(cloud, async () => {
    setSecrets(world);
    prepare?.(world);
    if (!cloud) await addOwnFleet(world, Array(hosts).fill({}));
    faults.rates = rates;
    void world.every(30 * SECOND, () => strikeMachines(world));
    const users = story ? [story(world)] : Array.from({ length: jobs }, runUser);
    await Promise.all([...users, time.sleep(6 * MINUTE)]);
    faults.rates = {};
    await endRun(world);
  });
}
