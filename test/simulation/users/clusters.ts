// What people do with jobs on several nodes, and how such a job behaves: when one node dies, the others soon fail too.
import { MINUTE, SECOND } from "../../../core/units.ts";
import { fileOf, withDefaults } from "./jobs.ts";
import { applyTeams } from "./teams.ts";
import {
  addOwnFleet,
  clientOf,
  endRun,
  requestRemoval,
  runToEnd,
  submit,
  submitMany,
  untilAccepted,
  uploadInput,
} from "./users.ts";

/**
 * `cluster` has its `nodes`, the `traits` that all of them ask for, and perhaps a `startupOrder` and `stopCriteria`. A
 * `culprit` is one `rank` with the `deeds` that set it apart.
 */
export async function submitCluster(world, wanted) {
  const { clusters } = world.audit;
  const cluster = { ...wanted, traits: withDefaults(wanted.traits), number: clusters.all.length, ranks: [] };
  clusters.all.push(cluster);
  const { traits, nodes, startupOrder, stopCriteria, number } = cluster;
  const client = clientOf(world, traits.owner);
  const file = fileOf(traits, traits.hasFiles ? await uploadInput(world, client) : undefined);
  const job = { ...file, env: { CLUSTER: number }, nodes, startup_order: startupOrder, stop_criteria: stopCriteria };
  cluster.id = await untilAccepted(world, () => client.submit(job, `cluster ${number}`));
  world.note(`cluster ${number} is ${cluster.id}`, JSON.stringify(wanted));
  void breakConnections(world, cluster);
  return cluster;
}

export const untilClusterEnded = (world, cluster) => world.until(() => cluster.record?.verdict, 2 * SECOND);

/** The news of the node that died is often held up, so that Berth hears of its victims first. */
async function breakConnections({ time, chance, faults, audit }, cluster) {
  const broken = new Set();
  for (; !cluster.record?.verdict; await time.sleep(SECOND / 2)) {
    const round = cluster.ranks[0]?.record.attempts.length;
    const containers = audit.clusters.containersOf(cluster, round).filter((one) => one?.exit);
    const dead = containers.find(
      ({ exit, killedAt }) => killedAt <= time.now() || (exit.at <= time.now() && exit.exitCode !== 0),
    );
    if (!dead || dead.exit.by === "signal" || broken.has(round) || cluster.hangs) continue;
    broken.add(round);
    for (const peer of containers.filter((one) => one !== dead))
      void time.sleep(chance.between(0, 3 * SECOND)).then(() => peer.machine.engine.failOfPeer(peer));
    if (!cluster.isNewsLate) continue;
    dead.machine.cutOff(20 * SECOND);
    faults.record("partition", 20 * SECOND);
  }
}

function randomCluster(chance, nodes) {
  const [traits, deeds] = chance.pick([
    [{}, {}],
    [{ seconds: 200 }, { failingRuns: 99, seconds: 5 }],
    [{ retry: { events: ["error"] } }, { failingRuns: 1, seconds: 5 }],
    [{}, { usesGiB: 2 }],
    [{}, { usesGiB: 2, outlivesKill: true, seconds: 600 }],
    [{ mostMemoryGiB: 4 }, { usesGiB: 3 }],
    [{}, { image: "missing" }],
    [{}, { pullSeconds: 20 }],
  ]);
  return {
    nodes,
    traits: { cpus: chance.pick([1, 2]), seconds: 40, hasFiles: chance.happens(0.5), ...traits },
    culprit: { rank: chance.pick([0, nodes - 1, nodes - 1]), deeds },
    startupOrder: chance.pick(["any", "master-first", "workers-first"]),
    stopCriteria: chance.pick(["all-done", "all-done", "master-done"]),
    isNewsLate: chance.happens(0.5),
    // Its other nodes wait for the dead one for ever.
    hangs: !deeds.outlivesKill && chance.happens(0.4),
  };
}

/** Several jobs that each want most of the hosts. Some are stopped, and most are removed. */
export function liveWithClusters(world, count = 5) {
  const { chance, time } = world;
  const live = async () => {
    await time.sleep(chance.between(0, MINUTE));
    const cluster = await submitCluster(world, randomCluster(chance, chance.pick([2, 3, 3])));
    if (chance.happens(0.2)) {
      await time.sleep(chance.between(0, 2 * MINUTE));
      cluster.isStopAsked = true;
      await clientOf(world).stop(cluster.id);
    }
    await untilClusterEnded(world, cluster);
    if (chance.happens(0.4)) return;
    cluster.isRemoved = true;
    await requestRemoval(world, cluster.id);
  };
  return Promise.all(Array.from({ length: count }, live));
}

/** On three hosts of 4 CPUs, a job wants all of each, while another owner's small jobs keep coming. */
export async function clusterAmongSmall(world) {
  const { chance, time, audit, faults } = world;
  const small = () => submit(world, { owner: "second", seconds: chance.between(40, 80) });
  await Promise.all(Array.from({ length: 24 }, small));
  await time.sleep(20 * SECOND);
  const cluster = await submitCluster(world, { nodes: 3, traits: { cpus: 4 } });
  const giveUpAt = time.now() + 4 * MINUTE;
  for (; !cluster.record?.verdict && time.now() < giveUpAt; await time.sleep(5 * SECOND)) {
    // The audit of the queue does not know that room is being set aside for a job on several nodes.
    faults.excuse(10 * SECOND, "waiting");
    await small();
  }
  if (!cluster.record.verdict) audit.fail("late", `${cluster.id} was starved by small jobs.`);
}

/**
 * Another owner's older jobs fill the one host that has a GPU, one at a time. A job on two nodes needs that host and the
 * other, which stands idle although nobody is waiting for it.
 */
export async function clusterBehindOlderJobs(world) {
  const { chance, time, audit, faults } = world;
  await addOwnFleet(world, [{ gpuCount: 1 }, {}], "pair");
  const older = () => ({ owner: "second", fleet: "pair", cpus: 4, gpus: 1, seconds: chance.between(50, 60) });
  await submitMany(world, 5, older);
  await time.sleep(20 * SECOND);
  const cluster = await submitCluster(world, { nodes: 2, traits: { fleet: "pair", cpus: 4, seconds: 10 } });
  // The audit of the queue does not know that room is being set aside for a job on several nodes.
  faults.excuse(2 * MINUTE, "waiting");
  await time.sleep(2 * MINUTE);
  if (!cluster.record?.verdict) audit.fail("late", `A host stood idle for ${cluster.id}, while older jobs went first.`);
}

/** Two jobs need three instances each. The first zone has only two to give, and their team may hold only one job's worth. */
export async function launchShort(world) {
  const { ec2, audit } = world;
  ec2.mostInZone = { a: 2 };
  await applyTeams(world, [{ name: "red", members: ["user"], limits: { cpu: 7 } }]);
  const submitOne = () => submitCluster(world, { nodes: 3, traits: { cpus: 2, seconds: 60 }, mostAtOnce: 1 });
  const clusters = await Promise.all([submitOne(), submitOne()]);
  await Promise.all(clusters.map((cluster) => untilClusterEnded(world, cluster)));
  const wasted = ec2.instances.filter(({ request }) => request.subnetId === "a");
  if (wasted.length === 0 || wasted.some(({ launchedAt, endedAt = Infinity }) => endedAt - launchedAt > MINUTE))
    audit.fail("leakedInstances", "The part of a launch that came up short was not given back within a minute.");
}

/** Two small instances are idle. A job that needs four large ones is ahead of one that could use those two and a third. */
export async function crossedWishes(world) {
  await Promise.all([0, 1].map(() => runToEnd(world, { cpus: 2 })));
  const large = await submitCluster(world, { nodes: 4, traits: { cpus: 8 } });
  const small = await submitCluster(world, { nodes: 3, traits: { cpus: 2 } });
  await Promise.all([large, small].map((cluster) => untilClusterEnded(world, cluster)));
  await endRun(world);
}
