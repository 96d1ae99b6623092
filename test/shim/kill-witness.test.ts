// The orders in which reports of a kill can come, which a real engine gives only by chance. test/bed/full-host.test.ts has the engine.
import { expect, it } from "vitest";
import { MiB } from "../../core/units.ts";
import { noEvidence, oomKills } from "../../core/verdict/evidence.ts";
import { KillWitness } from "../../shim/attempt/kill-witness.ts";

const event = (at) => (witness) => witness.hear("engine_event", 1, at);
const flag = (witness) => witness.hear("engine_flag", 1);
const sample = (at, measurement) => (witness, host) => {
  host.now = at;
  witness.record(measurement, at);
};
const unharmed = (at) => sample(at, { oomKills: 0, hasNoKillSoFar: true });
const limitIsRuledOut = (isRuledOut) => (_, host) => Object.assign(host, { isRuledOut });
const cgroupIsGone = limitIsRuledOut(undefined);
const restart = (_, host) => host.startShim();

function evidenceAfter(steps) {
  const host = { now: 0, isRuledOut: true, kills: 0 };
  const state = { step: "starting", evidence: noEvidence(), timeline: [] };
  const attempt = {
    journal: { state, note: (kind, message) => state.timeline.push({ kind, message }), publish() {} },
    plan: { memoryBytes: 32 * MiB },
    sandbox: { rulesOutMemoryLimit: () => host.isRuledOut },
    clock: { now: () => host.now },
    hostOomKills: () => host.kills,
  };
  host.startShim = () => {
    host.witness = new KillWitness(attempt);
    state.step = "running";
  };
  host.startShim();
  for (const step of steps) step(host.witness, host);
  return state.evidence;
}

// biome-ignore format: a table
it.each([
  ["an event that the kernel's count never bears out", [event(100), unharmed(1100), flag], 0, undefined],
  ["an event whose kill may not have been counted yet", [event(100), unharmed(1000), flag], 1, true],
  ["an event for a job whose own cgroup is gone", [event(100), sample(5000, { oomKills: 0, countsEveryKill: true })], 1, true],
  ["a dismissed event that is sent again", [event(100), unharmed(1100), event(100), flag], 0, undefined],
  ["a dismissed event, and then a late one for a kill at the limit", [event(100), unharmed(1100), limitIsRuledOut(false), flag, event(3000)], 1, false],
  ["a kill by the host, and then the flag once the cgroup is gone", [event(100), cgroupIsGone, flag], 1, true],
  ["a kill by the host, and then its late event once the cgroup is gone", [sample(100, { oomKills: 1 }), cgroupIsGone, event(101)], 1, true],
  ["a kill by the host, and then one at the limit that only the parent shows", [event(100), limitIsRuledOut(false), flag], 1, false],
  ["a dismissed event, and then a flag that the next shim cannot explain", [event(100), unharmed(1100), restart, limitIsRuledOut(false), flag], 1, false],
  ["a dismissed event, and then a flag for a job that stayed below its limit", [event(100), unharmed(1100), restart, flag], 0, undefined],
  ["a dismissed event, and then a flag after the next shim saw no kill", [event(100), unharmed(1100), restart, unharmed(2000), cgroupIsGone, flag], 0, undefined],
  ["a kill by the host whose event is sent again", [event(100), cgroupIsGone, event(100)], 1, true],
  ["a kill by the host, and then one at the limit", [sample(100, { oomKills: 1 }), limitIsRuledOut(false), sample(200, { oomKills: 2 })], 2, false],
])("weighs %s", (_, steps, kills, isBelowLimit) => {
  const evidence = evidenceAfter(steps);
  expect([oomKills(evidence), evidence.memory.isBelowLimit]).toEqual([kills, isBelowLimit]);
});

it.each([
  [false, 1],
  [true, 0],
])(
  "notes a kill elsewhere on the host only if the count of the job may have missed it: %s",
  (countsEveryKill, hostKills) => {
    const steps = [(_, host) => host.kills++, sample(100, { countsEveryKill })];
    expect(evidenceAfter(steps).memory.hostKills).toBe(hostKills);
  },
);

// biome-ignore format: a table
it.each([
  ["a kill that the shim saw", [sample(100, { oomKills: 1 })], 100],
  ["a kill that came while there was no shim", [restart, sample(9000, { oomKills: 1 })], undefined],
  ["such a kill, if the engine has its time", [restart, sample(9000, { oomKills: 1 }), event(100)], 100],
  ["a kill that the next shim saw", [restart, unharmed(9000), sample(9100, { oomKills: 1 })], 9100],
])("gives no time but the true one for %s", (_, steps, firstKillAt) => {
  expect(evidenceAfter(steps).memory.firstKillAt).toBe(firstKillAt);
});
