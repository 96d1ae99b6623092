// A host's life, as one function from its record, and what a check has found so far, to the check's next action.
//
//   An instance:   launching ► booting ► in service ► leaving ► terminated
//   An SSH host:               enrolling ► in service ► leaving ► retired
//
// A host in service may fall silent, and then either answers again or is lost. An instance that is lost is terminated.
import { bootDeadline, hadTimeToBoot } from "../capacity/boot-deadline.ts";
import { type Instance, isAlive, type Observation } from "../capacity/instance.ts";
import { cloudTimeouts } from "../limits.ts";
import { counted } from "../units.ts";
import { type Host, isBooting, isIdle, isLeaving } from "./host.ts";
import { isBackingOffLogin, isLost } from "./silence.ts";

/** What one check has found so far. */
export interface Findings {
  /** The shim that this release installs. */
  shimBuild: string;
  /** Absent until EC2 has been asked. */
  ec2?: Observation | "not listed" | "no answer";
  isEnrolmentTried?: boolean;
  dial?: "answered" | "failed" | "failed and counted";
}

export type Action =
  | "wait"
  | "ask EC2"
  | "repeat launch"
  | "abandon launch"
  | "enrol"
  | "sync"
  | "put in service"
  | "count failed dial"
  | "lose to silence"
  | "lose to EC2"
  | "evict"
  | "retire"
  | "terminate";

export function nextAction(host: Host, findings: Findings, now: number): Action {
  const { instance, enrolment, intent } = host;
  if (findings.dial === "failed") return afterFailedDial(host, findings, now);
  if (findings.dial === "failed and counted") return isLost(host) ? "lose to silence" : "wait";
  const isDone = isLeaving(host) && isIdle(host);
  if (instance && isDone) return "terminate";
  if (findings.dial === "answered") return isBooting(host) && isFitToServe(host) ? "put in service" : "wait";

  if (!findings.isEnrolmentTried) {
    const ofBoot = instance && isBooting(host) ? whileBooting(host, instance, findings, now) : undefined;
    if (ofBoot) return ofBoot;
    if (isEnrolmentDue(host, findings.shimBuild, now)) return "enrol";
  }
  if (intent === "evict") return "evict";
  if (isBackingOffLogin(host, now)) return "wait";
  if (isDone) return "retire";
  return !enrolment || enrolment.installed ? "sync" : "wait";
}

/** Gives nothing if the instance is worth dialling. */
function whileBooting(host: Host, instance: Instance, { ec2 }: Findings, now: number): Action | undefined {
  if (!ec2) return !instance.id && now - instance.calledAt < cloudTimeouts.replayMs ? "wait" : "ask EC2";
  const isLate = now > bootDeadline(instance) && !deservesAnotherTry(host, instance, now);
  if (isLate || (typeof ec2 === "object" && !isAlive(ec2))) return "abandon launch";
  if (!instance.id) return "repeat launch";
  return host.enrolment ? undefined : "wait";
}

/** A deadline that passed while Berth could not work says nothing about the instance, so it gets one more try. */
function deservesAnotherTry(host: Host, instance: Instance, now: number): boolean {
  const { enrolment } = host;
  if (!hadTimeToBoot(instance)) return false;
  if (!instance.id) return !instance.trouble;
  return !!enrolment && (enrolment.installed ? !unfitness(host) : now - enrolment.notBefore > cloudTimeouts.bootLookMs);
}

function afterFailedDial({ instance }: Host, { ec2 }: Findings, now: number): Action {
  if (!instance || ec2 === "no answer") return "count failed dial";
  if (!ec2) return "ask EC2";
  // EC2 goes on listing an instance that has ended, with the cause. So a young instance that is missing has not been listed
  // yet, and may well be running. If it stays silent, it is lost to silence like any other host.
  const isGone = ec2 === "not listed" ? now - instance.calledAt >= cloudTimeouts.listedAfterEndMs : !isAlive(ec2);
  return isGone ? "lose to EC2" : "count failed dial";
}

export function isEnrolmentDue(host: Host, shimBuild: string, now: number): boolean {
  const { enrolment } = host;
  if (!enrolment || isLeaving(host) || now < enrolment.notBefore) return false;
  return enrolment.requested || !!enrolment.error || enrolment.installed !== shimBuild;
}

const isFitToServe = (host: Host) => !!host.health && !!host.enrolment?.installed && !unfitness(host);

/** Why an instance whose shim has reported cannot take jobs, if it cannot. */
export function unfitness({ health, instance }: Host): string | undefined {
  if (!health || health.problem) return health?.problem?.message;
  const expected = instance?.gpus.length ?? 0;
  return health.gpus.length < expected
    ? `nvidia-smi shows ${health.gpus.length} of its ${counted(expected, "GPU")}`
    : undefined;
}
