// A job on several nodes starts only when all of it is ready, ends with its first cause, and runs again only as a whole.
import { GiB, MINUTE, SECOND } from "../../../core/units.ts";
import { INPUT } from "../users/jobs.ts";

const LOSSES = ["reboot", "shutdown", "engine restart", "termination", "spot reclaim", "failed dial", "shim crash"];
/** For the news of a failure to reach the parent, for the others to be stopped, and for their news to come back. */
const HALTING_MS = 40 * SECOND;
/** The manual takes an exit that comes this close to another ending for its echo. */
const ECHO_MS = 5 * SECOND;

export class ClusterAudit {
  all = [];

  constructor(world) {
    this.world = world;
  }

  get unfinished() {
    return this.all.filter(({ record }) => !record?.verdict);
  }

  /** The attempts of ranks that got as far as a container. One that never had its room costs nothing. */
  get attemptsOnHosts() {
    const all = this.all.flatMap(({ ranks }) => ranks.flatMap(({ record }) => record.attempts));
    return all.filter(({ id }) => this.world.audit.containers.has(id));
  }

  containersOf({ ranks }, round) {
    return Array.from(ranks, (rank) => rank && this.world.audit.containers.get(`${rank.record.id}-${round}`));
  }

  sawRecord(record) {
    const cluster = this.all[record.spec.env.CLUSTER];
    const owner = record.progress ? cluster : this.#rankOf(cluster, record);
    const before = owner.record;
    owner.record = record;
    if (record.index === 0 && before?.state === "queued") this.world.audit.lastQueuedAt = this.world.time.now();
    if (before?.verdict && before.verdict.reason !== record.verdict?.reason)
      this.#fail("wrongVerdicts", cluster, `gave ${record.id} a second ending`);
    if (owner === cluster && record.verdict && !before?.verdict) this.#checkEnding(cluster);
  }

  checkStart({ job: { cluster, rank }, attemptId, machine, env, files }) {
    const fail = (what) => this.#fail("wrongData", cluster, `started ${attemptId} ${what}`);
    const containers = this.containersOf(cluster, attemptId.split("-").at(-1));
    if (!containers.every((one) => one && (!cluster.traits.hasFiles || one.files[INPUT.path] === INPUT.content)))
      return fail("before every node had its container and its files");
    const hasStarted = containers.map(({ exit }) => !!exit);
    if (cluster.startupOrder === "master-first" && !hasStarted[0]) fail("before rank 0");
    if (cluster.startupOrder === "workers-first" && rank === 0 && hasStarted.includes(false))
      fail("before its workers");

    const machines = containers.map((one) => one.machine);
    const addresses = machines.map((one) => [...this.world.machines].find(([, other]) => other === one)[0]);
    const wanted = {
      BERTH_NODE_RANK: `${rank}`,
      BERTH_MASTER_ADDR: addresses[0],
      DSTACK_NODES_IPS: addresses.join("\n"),
    };
    if (Object.entries(wanted).some(([name, value]) => env[name] !== value)) fail("with the wrong rank or addresses");
    if (files[env.DSTACK_MPI_HOSTFILE] !== `${addresses.join("\n")}\n`) fail("without its hostfile");
    if (new Set(containers.map((one) => one.env.BERTH_NODE_KEY)).size > 1) fail("with another key than its peers");
    if (machine.engine.running.filter(({ job }) => job.cluster).length > 1)
      fail("beside another node, whose ports it shares");
    const zones = this.world.ec2.instances.flatMap((one) =>
      machines.includes(one.machine) ? one.request.subnetId : [],
    );
    if (new Set(zones).size > 1) fail("in another zone than its peers");

    const running = [...this.world.machines.values()].flatMap(({ engine }) => engine.running);
    if (new Set(running.map(({ job }) => job.cluster)).size > cluster.mostAtOnce) fail("beyond its team's limit");
  }

  /** The states that must pass, each with how long it may last: see deadlines.ts. */
  *states() {
    const now = this.world.time.now();
    for (const cluster of this.unfinished.filter(({ ranks }) => ranks[0])) {
      const { attempts, isParked } = cluster.ranks[0].record;
      const exits = this.containersOf(cluster, attempts.length).map((one) =>
        one?.exit?.at <= now ? one.exit : undefined,
      );
      const isOpen = isParked || attempts.at(-1)?.verdict === null;
      const isOver = exits.some((exit) => exit?.exitCode > 0) || (cluster.stopCriteria === "master-done" && exits[0]);
      if (isOpen && isOver)
        yield [`round ${attempts.length} of ${cluster.id} has been over and has not ended`, HALTING_MS];
      else if (isOpen && !this.containersOf(cluster, attempts.length).every((one) => one?.exit))
        yield [`round ${attempts.length} of ${cluster.id} has not started`, MINUTE];
    }
  }

  leftovers() {
    const keys = [...this.world.table.items.keys()].filter((key) => /^(job|spec|attempt|outcomes)#/.test(key));
    return [
      ...this.unfinished.map(({ id }) => `The cluster ${id}, which has not ended,`),
      ...this.all.flatMap(({ id, isRemoved }) => (isRemoved ? keys.filter((key) => key.includes(id)) : [])),
    ].map((what) => ({ kind: "stuck", what }));
  }

  #rankOf(cluster, { id, index }) {
    const { traits, culprit } = cluster;
    // With master-done the workers serve rank 0, and never end by themselves.
    const serving = cluster.stopCriteria === "master-done" && index > 0 && { seconds: 3600 };
    const deeds = index === culprit?.rank && culprit.deeds;
    cluster.ranks[index] ??= { ...traits, ...serving, ...deeds, cluster, rank: index, pulls: 0, failures: 0 };
    this.world.audit.jobsById.set(id, cluster.ranks[index]);
    return cluster.ranks[index];
  }

  #checkEnding(cluster) {
    const { ranks, record, nodes } = cluster;
    const { reason, evidence, message } = record.verdict;
    this.world.reached(`cluster: ${reason}`);
    if (ranks.some((rank) => !rank.record.verdict)) this.#fail("wrongVerdicts", cluster, "ended before its nodes had");
    if (cluster.isStopAsked && reason === "stopped") return;
    const rounds = ranks.map((rank) => rank.record.attempts.length);
    if (ranks.length < nodes || new Set(rounds).size > 1)
      this.#fail("wrongAttempts", cluster, `has [${rounds}] attempts`);
    if (rounds[0] > 1) this.world.reached("cluster: another round");

    const machines = ranks.flatMap((rank) =>
      rank.record.attempts.map(({ host }) => this.world.audit.machineNamed(host)),
    );
    const isTroubled = machines.some((machine) => LOSSES.some((kind) => machine.hasMet(kind)));
    const culpritsMachine = this.world.audit.machineNamed(evidence.host);
    const isLoss = ["host_lost", "spot_interrupted", "internal_error"].includes(reason);
    if (isLoss && culpritsMachine && LOSSES.some((kind) => culpritsMachine.hasMet(kind))) return;
    if (["no_capacity", "provision_failed"].includes(reason) && this.world.faults.excusesWaiting && !cluster.mostAtOnce)
      return;

    if (reason === "completed" && (this.#wasDoneFirst(cluster, rounds[0]) || this.#wasDoneWithoutCulprit(cluster)))
      return;
    const expected = this.#expectedEnding(cluster);
    if (reason !== expected.reason || evidence.rank !== expected.rank)
      this.#fail("wrongVerdicts", cluster, `should have ended as ${JSON.stringify(expected)}: ${message}`);
    const roundsRun = Array.from({ length: rounds[0] }, (_, index) => this.containersOf(cluster, index + 1));
    const started = roundsRun.filter((containers) => containers.some((one) => one?.exit)).length;
    if (!isTroubled && started !== expected.rounds)
      this.#fail("wrongAttempts", cluster, `ran ${started} times, and not ${expected.rounds}`);
  }

  /** With master-done, a worker that was slow to start may not have failed yet when rank 0 completes. */
  #wasDoneFirst(cluster, round) {
    const [master, ...workers] = this.containersOf(cluster, round);
    const hasFailedBefore = ({ exit, killedAt }) =>
      Math.min(killedAt ?? Infinity, exit?.by === "itself" ? exit.at : Infinity) < master.exit.at - ECHO_MS;
    const isSlowToStart = ({ startedAt }) => !(startedAt - master.startedAt < 20 * SECOND);
    const isDone = cluster.stopCriteria === "master-done" && master.exit.exitCode === 0;
    return isDone && workers.some(isSlowToStart) && !workers.some(hasFailedBefore);
  }

  /** With master-done, a worker whose host goes down may take the evidence of its failure along. Rank 0 then decides. */
  #wasDoneWithoutCulprit(cluster) {
    const { ranks, culprit, stopCriteria } = cluster;
    if (stopCriteria !== "master-done" || !culprit?.rank) return false;
    const { number, verdict } = ranks[culprit.rank].record.attempts.at(-1);
    const containers = this.containersOf(cluster, number);
    const isLost = verdict.reason === "host_lost" && containers[culprit.rank]?.exit?.by === "host";
    return isLost && containers[0].exit.exitCode === 0;
  }

  /** By what its nodes do, if no host is lost. */
  #expectedEnding({ culprit: { rank, deeds } = { deeds: {} }, traits, ranks }) {
    if (deeds.image) return { reason: "image_not_found", rank, rounds: 0 };
    if (deeds.failingRuns > 1) return { reason: "exit_nonzero", rank, rounds: 1 };
    if (deeds.failingRuns) return { reason: "completed", rounds: 2 };
    if (!deeds.usesGiB) return { reason: "completed", rounds: 1 };
    if (!traits.mostMemoryGiB) return { reason: "oom_killed", rank, rounds: 1 };
    const hasGrown = ranks.every(
      ({ record }) => record.attempts.at(-1).reserved.memoryBytes === traits.mostMemoryGiB * GiB,
    );
    return { reason: hasGrown ? "completed" : "with every node grown", rounds: 3 };
  }

  #fail(kind, cluster, what) {
    this.world.audit.fail(kind, `The cluster ${cluster.record?.id} ${what}.`);
  }
}
