// Holds a run to the invariants, as it goes and at its end. It looks at what really happened, and not at Berth's word.
import { capacityOf } from "../../core/host.ts";

export const VIOLATIONS = ["lost", "startedTwice", "overcommitted", "leakedInstances", "stuck", "wrongVerdicts"];

/** What must have been done to an attempt's machine, for it to end otherwise than its job would. */
const CAUSES = {
  host_lost: ["reboot", "shutdown", "engine restart", "partition", "termination"],
  spot_interrupted: ["spot reclaim"],
  internal_error: ["shim crash"],
};

export class Audit {
  /** Each is its kind and what was seen. */
  violations = [];
  /** The jobs that the API has accepted, and those that a user has asked to stop. */
  accepted = new Set();
  stopped = new Set();
  /** By job id. */
  verdicts = new Map();
  #started = new Set();
  #cutShort = new Set();

  constructor(world) {
    this.world = world;
  }

  sawWrite(key, record) {
    if (key.startsWith("job#")) {
      const earlier = this.verdicts.get(record.id);
      if (earlier && earlier !== JSON.stringify(record.verdict))
        this.#fail("wrongVerdicts", `${record.id} had a second ending`);
      if (record.verdict) this.verdicts.set(record.id, JSON.stringify(record.verdict));
    }
    if (key.startsWith("host#") && record?.health)
      this.#checkRoom(record.name, Object.values(record.reservations), capacityOf(record.health));
  }

  sawStart(attemptId, machine) {
    if (this.#started.has(attemptId)) this.#fail("startedTwice", attemptId);
    this.#started.add(attemptId);
    this.#checkRoom(
      machine.name,
      machine.engine.running.map(({ plan }) => plan),
      machine,
    );
  }

  /** The host made the attempt's command exit, so its exit code says nothing of the job. */
  sawCutShort(attemptId) {
    this.#cutShort.add(attemptId);
  }

  sawLaunch({ machine }) {
    const { ec2 } = this.world;
    if (ec2.instances.filter((one) => one.machine.name === machine.name).length > 1)
      this.#fail("leakedInstances", `${machine.name} was launched twice`);
  }

  sawTerminate({ machine }) {
    if (machine.engine.running.length > 0 && machine.faults.size === 0)
      this.#fail("wrongVerdicts", `${machine.name} was ended under a job`);
  }

  conclude() {
    const { table, ec2, machines } = this.world;
    const jobs = table.records("job");
    for (const id of this.accepted) if (!jobs.some((job) => job.id === id)) this.#fail("lost", id);
    for (const job of jobs) {
      if (job.verdict) this.#checkVerdicts(job);
      else this.#fail("stuck", `${job.id} is ${job.state}: ${job.waiting?.message}`);
    }
    for (const { id } of ec2.alive) this.#fail("leakedInstances", id);
    for (const leftover of this.leftovers()) this.#fail("stuck", leftover);
    for (const { isOff, name, engine } of machines.values())
      if (!isOff && engine.containers.size > 0) this.#fail("stuck", `${name} has a container`);
  }

  leftovers() {
    const { table } = this.world;
    const hosts = table
      .records("host")
      .filter(({ instance, reservations }) => instance || Object.keys(reservations).length > 0);
    return [
      ...hosts.map(({ name }) => `the host ${name}`),
      ...Object.keys(table.records("ledger")[0]?.slots ?? {}).map((name) => `the slot ${name}`),
    ];
  }

  #checkRoom(name, needs, room) {
    const sum = (measure) => needs.reduce((total, need) => total + need[measure], 0);
    if (sum("cpus") > room.cpus + 1e-9 || sum("memoryBytes") > room.memoryBytes) this.#fail("overcommitted", name);
  }

  #checkVerdicts({ id, spec, attempts, verdict }) {
    const { machines, struck } = this.world;
    const isRight = ({ reason, evidence }, host) => {
      if (reason === "stopped") return this.stopped.has(id);
      if (reason === "internal_error" && evidence.error)
        return struck.has("crash") || struck.has("throttling") || struck.has("lost reply");
      const { faults } = [...machines.values()].find(({ name }) => name === host);
      return reason === spec.env.ENDING || (CAUSES[reason] ?? []).some((fault) => faults.has(fault));
    };
    for (const attempt of attempts) {
      const ranUnseen =
        attempt.verdict?.phase !== "run" && this.#started.has(attempt.id) && attempt.verdict?.reason !== "stopped";
      const neverRan =
        ["completed", "exit_nonzero", "oom_killed"].includes(attempt.verdict?.reason) && !this.#started.has(attempt.id);
      const neverFinished = attempt.verdict?.reason === "completed" && this.#cutShort.has(attempt.id);
      if (!attempt.verdict || !isRight(attempt.verdict, attempt.host) || neverRan || neverFinished)
        this.#fail("wrongVerdicts", `${attempt.id}, to end as ${spec.env.ENDING}: ${JSON.stringify(attempt.verdict)}`);
      // It would be taken for a false start, and run again with no `retry`.
      else if (ranUnseen)
        this.#fail("startedTwice", `${attempt.id} ran, and was closed in phase ${attempt.verdict.phase}`);
    }
    if (verdict.message === attempts.at(-1)?.verdict?.message) return;
    const causes = {
      stopped: this.stopped.has(id),
      provision_failed:
        struck.has("failed boot") || struck.has("throttling") || struck.has("partition") || struck.has("termination"),
    };
    if (!causes[verdict.reason] && verdict.reason !== spec.env.ENDING)
      this.#fail("wrongVerdicts", `${id}: ${verdict.reason}: ${verdict.message}`);
  }

  #fail(kind, what) {
    this.violations.push({ kind, what });
    this.world.note(`VIOLATION ${kind}`, what);
  }
}
