// Hosts for the fake EC2's instances that exist only in memory, for tests of scaling that would take hours on real ones.
// A job's variables say what it does: it runs for SECONDS, and needs MEMORY_GB and DISK_GB.

import { Unreachable } from "../../control/ports/services.ts";
import { noUsage } from "../../core/job/usage.ts";
import { GiB } from "../../core/units.ts";
import { noEvidence } from "../../core/verdict/evidence.ts";

export class PaperHosts {
  shimBuild = "paper";
  bootMs = 25_000;
  /** The share of an instance's nominal memory that its kernel sees. */
  memoryShare = 0.96;
  /** Jobs that an instance was ended under, by Berth. */
  killed = [];
  /** It may throw, as Lambda does when it will not run `link`. */
  beforeDial = () => {};
  #seq = 0;

  constructor(ec2) {
    this.ec2 = ec2;
    ec2.onEnd = ({ attempts = new Map(), reason }) => {
      const running = [...attempts].filter(([, attempt]) => !this.#ending(attempt));
      if (reason.code.startsWith("Client.User")) this.killed.push(...running.map(([id]) => id));
    };
  }

  async meet(host) {
    return this.#reach(host) && ["ssh-ed25519 AAAA"];
  }

  async install(host) {
    if (!this.#reach(host).hasWayOut) throw new Unreachable("Node could not be downloaded", "command");
  }

  async call(host, method, { attemptId, plan }) {
    const instance = this.#reach(host);
    const { attempts } = instance;
    if (method === "sync") {
      const reports = [...attempts].map(([id, attempt]) => this.#report(id, attempt));
      return { cursor: 1, health: this.#health(instance), reports, hasErrands: false };
    }
    if (!attempts.has(attemptId))
      attempts.set(attemptId, { plan, stage: "pulled", freeBytes: this.#health(instance).disk.freeBytes });
    const attempt = attempts.get(attemptId);
    if (method === "create") attempt.stage = "created";
    if (method === "start")
      Object.assign(attempt, { stage: "running", startedAt: attempt.startedAt ?? this.ec2.now() });
    if (method === "stop" || method === "vacate")
      attempt.interruption ??= { by: method === "stop" ? "user" : "spot", at: this.ec2.now() };
    if (method === "forget") attempts.delete(attemptId);
    else this.ring(host.name);
    return {};
  }

  #reach({ ssh }) {
    this.beforeDial();
    const instance = this.ec2.alive.find(({ address }) => address === ssh.hops[0].hostname);
    const isUp = instance && instance.endedAt === undefined && this.ec2.now() - instance.launchedAt >= this.bootMs;
    if (!isUp) throw new Unreachable("did not answer in 10 s");
    instance.attempts ??= new Map();
    return instance;
  }

  #health({ id, type, request }) {
    const totalBytes = request.BlockDeviceMapping[0].Ebs.VolumeSize * GiB;
    const gpus = Array.from({ length: type.gpu?.count ?? 0 }, (_, n) => ({
      id: `GPU-${n}`,
      name: `NVIDIA ${type.gpu.name}`,
      memoryBytes: type.gpu.mebibytes * 2 ** 20,
    }));
    return {
      bootId: id,
      arch: type.arch === "arm64" ? "arm" : "x86",
      cpus: type.cpus,
      memoryBytes: Math.floor(type.gibibytes * GiB * this.memoryShare),
      gpus,
      disk: { path: "/", totalBytes, freeBytes: totalBytes - 4 * GiB, totalInodes: 0, freeInodes: 0 },
      evictableBytes: 0,
      images: [],
      runtimes: ["docker"],
    };
  }

  /** Its evidence, once it has ended. */
  #ending({ plan, startedAt, interruption, freeBytes }) {
    if (interruption) return { interruption, endedAt: interruption.at };
    if (startedAt === undefined) return undefined;
    const { SECONDS = 0, MEMORY_GB = 0, DISK_GB = 0 } = plan.env;
    const endedAt = startedAt + SECONDS * 1000;
    if (this.ec2.now() < endedAt) return undefined;
    if (MEMORY_GB * GiB > plan.memoryBytes) return { endedAt, exitCode: 137, memory: { kills: { cgroup: 1 } } };
    if (DISK_GB * GiB <= freeBytes) return { endedAt, exitCode: 0 };
    const full = { resource: "bytes", since: endedAt, at: endedAt };
    return { endedAt, exitCode: 1, disk: { before: { path: "/", freeBytes }, full, written: { bytes: freeBytes } } };
  }

  #report(attemptId, attempt) {
    const { stage, startedAt } = attempt;
    const ending = this.#ending(attempt);
    const evidence = { ...noEvidence(), phase: startedAt === undefined ? "pull" : "run", startedAt, ...ending };
    const rest = { pull: { failures: 0 }, timeline: [], usage: noUsage(), log: { from: 0, to: 0 } };
    if (attempt.told !== (ending ? "ended" : stage))
      Object.assign(attempt, { told: ending ? "ended" : stage, seq: ++this.#seq });
    return { attemptId, seq: attempt.seq, stage: attempt.told, evidence, dead: !!ending, ...rest };
  }
}
