import { expect, it } from "vitest";
import { nextAction } from "../../core/host/next-action.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { hostWith, room } from "../support/records.ts";

const NOW = 2 * DAY;
const ago = (ms) => NOW - ms;

const enrolled = { installed: "build", requested: false, notBefore: 0, leasedUntil: 0 };
const busy = { reservations: { attempt: room(1, 1) } };
const ssh = (rest) => ({ ...hostWith("a"), enrolment: enrolled, ...rest });
const instance = (facts, rest) =>
  ssh({ instance: { id: "i-1", gpus: [], claimedAt: ago(HOUR), calledAt: ago(HOUR), readyAt: 1, ...facts }, ...rest });
const booting = (ms, facts, rest) =>
  instance(
    { claimedAt: ago(ms), calledAt: ago(ms), readyAt: undefined, ...facts },
    { health: undefined, enrolment: { ...enrolled, installed: undefined, requested: true, notBefore: NOW }, ...rest },
  );
const silent = (facts) => ({
  ...busy,
  silence: { failedDials: 5, countedAt: NOW, since: ago(5 * MINUTE), fault: "network", ...facts },
});

const running = { ec2: { state: "running" } };
const [failed, counted] = [{ dial: "failed" }, { dial: "failed and counted" }];

// biome-ignore format: a table
it.each([
  ["a launch whose call may still be under way", booting(10 * SECOND, { id: undefined }), {}, "wait"],
  ["a launch with no answer", booting(MINUTE, { id: undefined }), {}, "ask EC2"],
  ["a launch that EC2 does not list", booting(MINUTE, { id: undefined }), { ec2: "not listed" }, "repeat launch"],
  ["a booting instance with no address", booting(MINUTE, {}, { enrolment: undefined }), running, "wait"],
  ["a booting instance with one", booting(MINUTE), running, "enrol"],
  ["a booting instance whose enrolment has just failed", booting(MINUTE), { ...running, isEnrolmentTried: true }, "wait"],
  ["a booting instance that has ended", booting(MINUTE), { ec2: { state: "terminated" } }, "abandon launch"],
  ["an instance that is late", booting(11 * MINUTE), running, "abandon launch"],
  ["an instance that is late while EC2 is down", booting(11 * MINUTE), { ec2: "no answer" }, "abandon launch"],
  ["an instance that is late, and that Berth has not dialled", booting(11 * MINUTE, {}, { enrolment: { ...enrolled, installed: undefined } }), running, "enrol"],
  ["a booting instance that reports well", instance({ readyAt: undefined }), { dial: "answered" }, "put in service"],
  ["a booting instance that reports too few GPUs", instance({ readyAt: undefined, gpus: [{}] }), { dial: "answered" }, "wait"],
  ["a host in service", ssh(), {}, "sync"],
  ["a host with an older shim", ssh(), { shimBuild: "newer" }, "enrol"],
  ["a host that has just refused a login", ssh(silent({ fault: "login" })), {}, "wait"],
  ["an SSH host that does not answer", ssh(), failed, "count failed dial"],
  ["an instance that does not answer", instance(), failed, "ask EC2"],
  ["such an instance that EC2 says is running", instance(), { ...failed, ...running }, "count failed dial"],
  ["such an instance while EC2 is down", instance(), { ...failed, ec2: "no answer" }, "count failed dial"],
  ["such an instance that EC2 has ended", instance(), { ...failed, ec2: { state: "shutting-down" } }, "lose to EC2"],
  ["such an instance that EC2 no longer lists", instance(), { ...failed, ec2: "not listed" }, "lose to EC2"],
  ["such an instance that EC2 may not list yet", instance({ calledAt: ago(50 * MINUTE) }), { ...failed, ec2: "not listed" }, "count failed dial"],
  ["four failed dials", ssh(silent({ failedDials: 4 })), counted, "wait"],
  ["five failed dials", ssh(silent()), counted, "lose to silence"],
  ["five failed dials that format 1 counted", ssh(silent({ since: undefined })), counted, "lose to silence"],
  ["a silent host that still rings", ssh(silent({ rangAt: ago(MINUTE) })), counted, "wait"],
  ["a silent host that has stopped ringing", ssh(silent({ rangAt: ago(5 * MINUTE) })), counted, "lose to silence"],
  ["a host that has only rung for a day", ssh(silent({ rangAt: NOW, since: ago(DAY) })), counted, "lose to silence"],
  ["a host that is silent with its fleet", ssh(silent({ isShared: true, since: ago(59 * MINUTE) })), counted, "wait"],
  ["the same after an hour", ssh(silent({ isShared: true, since: ago(HOUR) })), counted, "lose to silence"],
  ["a leaving host with a job", ssh({ ...busy, intent: "remove" }), {}, "sync"],
  ["a leaving SSH host with none", ssh({ intent: "remove" }), {}, "retire"],
  ["a leaving instance with none", instance({}, { intent: "remove" }), {}, "terminate"],
  ["a host that is removed by force", ssh({ ...silent({ fault: "login" }), intent: "evict" }), {}, "evict"],
])("%s", (_, host, findings, action) => {
  expect(nextAction(host, { shimBuild: "build", ...findings }, NOW)).toBe(action);
});
