import fc from "fast-check";
import { expect, it } from "vitest";
import { capacityOf, withReservation } from "../../core/host/host.ts";
import { keptWaiting } from "../../core/job/lifecycle.ts";
import { GiB, HOUR, MINUTE } from "../../core/units.ts";
import { hostWith, place, queuedJob, room } from "../support/records.ts";

const asking = (resources, rest = {}) => queuedJob({ resources, ...rest });
const decide = (job, ...hosts) => place([job], hosts, 0)[0].decision;
const outcomes = (jobs, hosts) => {
  const decisions = new Map(place(jobs, hosts, 0).map(({ job, decision }) => [job, decision]));
  return jobs
    .map((job) => decisions.get(job))
    .map(({ placement, waiting, verdict }) => placement?.host ?? (waiting ?? verdict).reason);
};
const cards = (count, name = "NVIDIA L4", gibibytes = 22.5) =>
  Array.from({ length: count }, (_, index) => ({ id: `GPU-${index}`, name, memoryBytes: gibibytes * GiB }));

it("gives a job with no size its share of the host's memory, within its range", () => {
  const memoryFor = (resources) => decide(asking(resources), hostWith("a")).placement.reserved.memoryBytes / GiB;
  expect(memoryFor({})).toBeCloseTo(15.2 / 4, 2);
  expect(memoryFor({ cpu: 2 })).toBeCloseTo(15.2 / 2, 2);
  expect([memoryFor({ memory: "..1GB" }), memoryFor({ memory: "10GB.." })]).toEqual([1, 10]);
});

it("lets jobs that each need most of a host take turns, and says what each waits for", () => {
  const jobs = [1, 2].map(() => asking({ memory: "8GB" }));
  expect(
    place(jobs, [hostWith("a")], 0).map(({ decision }) => decision.placement?.host ?? decision.waiting.message),
  ).toEqual(["a", "Waiting for room. It needs 1 CPU and 8 GiB of memory; a has 3 CPUs and 7.2 GiB of memory free."]);
});

it("puts at most 1,000 jobs on a host, however little they ask for", () => {
  const jobs = Array.from({ length: 1001 }, () => asking({ cpu: 0.01, memory: "8MB" }));
  const kinds = place(jobs, [hostWith("large", { cpus: 96 })], 0).map(({ decision }) => decision.kind);
  expect(kinds.filter((kind) => kind === "place")).toHaveLength(1000);
});

it("gives such a small job the memory that goes with the CPUs that it is counted as", () => {
  const { cpus, memoryBytes } = decide(asking({ cpu: 0.01 }), hostWith("large", { cpus: 100, memoryBytes: 400 * GiB }))
    .placement.reserved;
  expect([cpus, memoryBytes / GiB]).toEqual([0.1, expect.closeTo(0.39, 1)]);
});

it("counts a machine that is listed under two names once", () => {
  const ssh = { hops: [{ port: 22, hostKeys: ["ssh-ed25519 AAAA"] }] };
  const twins = [
    { ...hostWith("old", { reservations: { x: room(1, 4) } }), ssh, intent: "remove" },
    ...["a", "b"].map((name) => ({ ...hostWith(name), ssh })),
  ];
  expect(outcomes([asking({ memory: "6GB" }), asking({ memory: "6GB" })], twins)).toEqual(["a", "busy"]);
});

it("goes by priority, and then by age", () => {
  const [old, young, urgent] = [{}, {}, { priority: 9 }].map((rest) => asking({ cpu: 2 }, rest));
  expect(outcomes([young, urgent, old], [hostWith("a")])).toEqual(["busy", "a", "a"]);
});

it("keeps small jobs from starving a large one, on one host only", () => {
  const hosts = [
    hostWith("a", { reservations: { x: room(1, 1) } }),
    hostWith("b", { reservations: { y: room(3, 1) } }),
  ];
  const jobs = [asking({ cpu: 4, memory: 1 }), asking({ memory: 1 }), asking({ memory: 1 })];
  expect(outcomes(jobs, hosts)).toEqual(["busy", "b", "behind"]);
});

it("refuses at once a job that no host could fit, with the request and the largest host", () => {
  const { verdict } = decide(
    asking({ cpu: 8, memory: "20GB" }),
    hostWith("small", { memoryBytes: GiB }),
    hostWith("big"),
  );
  expect(verdict).toMatchObject({ reason: "unschedulable", phase: "schedule" });
  expect(verdict.message).toContain("asks for 8 CPUs and 20 GiB of memory; the largest, big, has 4 CPUs and 15.2 GiB");
});

it("keeps the system's share back, so a job as large as the host's memory does not fit", () => {
  expect(outcomes([asking({ memory: "16GB" })], [hostWith("a")])).toEqual(["unschedulable"]);
});

it("reserves disk from free space, and waits for it only where a job could give it back", () => {
  expect(outcomes([asking({ disk: "60GB.." }), asking({ disk: "60GB.." })], [hostWith("a")])).toEqual(["a", "busy"]);
  expect(outcomes([asking({ disk: "150GB.." })], [hostWith("a")])).toEqual(["unschedulable"]);
  expect(outcomes([asking({ disk: "150GB.." })], [hostWith("a", { evictableBytes: 60 * GiB })])).toEqual(["a"]);
});

it("hands out whole GPUs of the right kind, with their share of the CPUs", () => {
  const hosts = [hostWith("cpu"), hostWith("gpu", { gpus: cards(2) })];
  const placements = place([asking({ gpu: "24GB.." }), asking({ gpu: "L4" })], hosts, 0).map(
    ({ decision }) => decision.placement,
  );
  expect(placements.map(({ reserved }) => [reserved.gpus, reserved.cpus])).toEqual([
    [["GPU-0"], 2],
    [["GPU-1"], 2],
  ]);
  expect(
    outcomes(
      ["L40", "40GB..", 3].map((gpu) => asking({ gpu })),
      hosts,
    ),
  ).toEqual(Array(3).fill("unschedulable"));
});

it("goes by architecture, spares GPU hosts, and prefers a host that has the image", () => {
  const hosts = [
    hostWith("gpu", { gpus: cards(1) }),
    hostWith("cold"),
    hostWith("warm", { images: ["python:3"] }),
    hostWith("arm", { arch: "arm" }),
  ];
  const jobs = [asking({}, { image: "docker.io/library/python:3" }), asking({ cpu: "arm" }), asking({ cpu: "x86" })];
  expect(outcomes(jobs, hosts)).toEqual(["warm", "arm", "cold"]);
});

it("gives the local host only the jobs that name it, once there is another fleet", () => {
  const local = hostWith("local", { fleet: "local", runtimes: ["process"] });
  const jobs = [queuedJob(), queuedJob({ fleets: "local" }), queuedJob({ fleets: "typo" })];
  expect(outcomes(jobs, [local, hostWith("a")])).toEqual(["a", "local", "unschedulable"]);
  expect(decide(queuedJob(), local).placement.runtime).toBe("process");
});

it.each([
  ["is silent", { silence: { failedDials: 1, countedAt: HOUR, message: "timed out" } }, HOUR, "no_capacity"],
  ["is idle with a full disk", { problem: { kind: "disk", message: "its disk is full" } }, MINUTE, "disk_full"],
])("waits, but not for ever, when the only host %s", (_, trouble, timeouts, reason) => {
  const hosts = [hostWith("a", trouble)];
  const { waiting } = decide(queuedJob(), ...hosts);
  expect(waiting).toMatchObject({
    reason: "out_of_service",
    message: expect.stringMatching(/a is out of service: .*(timed out|full)/),
  });
  expect(place([keptWaiting(queuedJob(), waiting, 0)], hosts, timeouts)[0].decision.verdict.reason).toBe(reason);
});

it("starts a job's wait again if a dial fails at Berth's own end just as the hour is over, but only once", () => {
  const decideAt = (job, now) => {
    const silence = { failedDials: 1, countedAt: now, fault: "ours", message: "there is no network" };
    return place([job], [hostWith("a", { silence })], now)[0].decision;
  };
  const waitAt = (job, now) => {
    const decision = decideAt(job, now);
    return keptWaiting(job, decision.waiting, now, decision);
  };
  const job = [0, HOUR, 2 * HOUR - MINUTE].reduce(waitAt, queuedJob());
  expect([job.waitingSince, decideAt(job, 2 * HOUR).verdict.reason]).toEqual([HOUR, "no_capacity"]);
});

const anyHosts = fc
  .array(
    fc.record({ cpus: fc.integer({ min: 1, max: 16 }), gibibytes: fc.integer({ min: 1, max: 64 }), gpus: fc.nat(3) }),
    { minLength: 1, maxLength: 4 },
  )
  .map((hosts) =>
    hosts.map(({ cpus, gibibytes, gpus }, index) =>
      hostWith(`h${index}`, { cpus, memoryBytes: gibibytes * GiB, gpus: cards(gpus) }),
    ),
  );
const anyJobs = fc.array(
  fc.record({
    resources: fc.record(
      {
        cpu: fc.constantFrom(0.1, 0.3, 1, 4),
        memory: fc.constantFrom("100MB", "2GB..", "9GB"),
        disk: fc.constantFrom("30GB.."),
        gpu: fc.nat(2),
      },
      { requiredKeys: [] },
    ),
    priority: fc.nat(2),
  }),
  { maxLength: 40, size: "max" },
);

it("never gives away more than a host has, nor one GPU twice, and decides every job", () => {
  fc.assert(
    fc.property(anyHosts, anyJobs, (hosts, files) => {
      const decisions = place(files.map(queuedJob), hosts, 0);
      expect(decisions).toHaveLength(files.length);
      for (const host of hosts) {
        const given = decisions.flatMap(({ decision }) =>
          decision.placement?.host === host.name ? [decision.placement.reserved] : [],
        );
        const capacity = capacityOf(host.health);
        for (const measure of ["cpus", "memoryBytes", "diskBytes"]) {
          expect(given.reduce((sum, need) => sum + need[measure], 0)).toBeLessThanOrEqual(capacity[measure] + 1e-9);
        }
        const gpus = given.flatMap((need) => need.gpus);
        expect(new Set(gpus).size).toBe(gpus.length);
        // The write that makes each reservation agrees with the plan.
        expect(
          given.reduce((record, need, index) => record && withReservation(record, `a${index}`, need), host),
        ).toBeDefined();
      }
    }),
  );
});
