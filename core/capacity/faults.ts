// Why a launch failed, and what a job is told of it. This is the one place that reads EC2's error codes.
import * as z from "zod";
import { recordLimits } from "../limits.ts";
import { withFullStop } from "../units.ts";
import { type Reason, type Verdict, verdictOf } from "../verdict/verdict.ts";
import { CREATE_SPOT_ROLE, GRANT_KEY_TO_SPOT } from "./spot-role.ts";

export const launchFault = z.object({
  kind: z.enum(["shortage", "quota", "throttled", "setup", "boot", "small"]),
  /** AWS's own code and words, where it gave any. */
  code: z.string(),
  message: z.string(),
  /** What was being launched. */
  subject: z.string(),
});
export type LaunchFault = z.infer<typeof launchFault>;

const patterns: [LaunchFault["kind"], RegExp][] = [
  [
    "shortage",
    /Insufficient\w*Capacity|UnfulfillableCapacity|^Unsupported$|InsufficientFreeAddresses|SpotMaxPriceTooLow|SpotInstance(Termination|Shutdown)/,
  ],
  ["throttled", /RequestLimitExceeded|Throttl|RequestResourceCountExceeded/],
  ["setup", /^TagLimitExceeded$/],
  ["quota", /LimitExceeded|MaxSpotInstanceCountExceeded/],
  [
    "setup",
    /^(Unauthorized|AuthFailure|AccessDenied|Invalid|Missing|OptInRequired|PendingVerification|Blocked|Unsupported|ParameterNotFound|Idempotent)|^Client\.(Invalid|Internal)/,
  ],
];

/** Returns nothing for a timeout or a fault of EC2's own, after which it is not known whether the call took effect. */
export const kindOf = (code: string, status = 0): LaunchFault["kind"] | undefined =>
  patterns.find(([, pattern]) => pattern.test(code))?.[0] ?? (status >= 400 && status < 500 ? "setup" : undefined);

export const faultOf = (kind: LaunchFault["kind"], code: string, message: string, subject: string): LaunchFault => ({
  kind,
  code,
  message: message.slice(0, recordLimits.detailLength),
  subject,
});

export const isSpotReclaim = (code: string | undefined): boolean => !!code?.startsWith("Server.SpotInstance");

/** EC2 counts vCPUs by these groups of families, for spot and on-demand apart. */
export function quotaOf(type: string): string {
  return (
    { g: "G and VT", p: "P", x: "X", u: "High Memory", hpc: "HPC" }[/^(hpc|[gpxu])/.exec(type)?.[0] ?? ""] ?? "Standard"
  );
}

/** The code of a `throttled` fault that was not EC2's: the instance was launched, and Berth could not dial it. */
export const NOT_DIALLED = "NotDialled";

type Wording = [reason: Reason, what: string, hint: string];

const NOT_DIALLED_WORDING: Wording = [
  "provision_failed",
  "Berth could not connect to",
  "Submit the job again. If this keeps happening, run berth doctor, read the state of the stack's VpcLink function in Lambda's console, and check that no network rule blocks SSH to the instances.",
];

const wordings: Record<LaunchFault["kind"], Wording> = {
  shortage: [
    "no_capacity",
    "EC2 has no capacity for",
    "Allow more instance types, set spot_policy: auto, or wait longer with retry: { on_events: [no-capacity], duration: 6h }.",
  ],
  quota: [
    "quota_exceeded",
    "An account quota does not allow",
    "Ask for a higher quota in the Service Quotas console, under Amazon EC2.",
  ],
  throttled: [
    "provision_failed",
    "EC2 is throttling or failing the calls to launch",
    "Something in this account is using up its rate of EC2 calls. Submit the job again later, or ask AWS for a higher rate.",
  ],
  setup: [
    "provision_failed",
    "Berth is not allowed to launch",
    "Run berth doctor. A service control policy, a permissions boundary, the disk's key or the machine image is the usual cause.",
  ],
  small: ["provision_failed", "The job did not fit", "Ask for a little less, or name a larger type in instance_types."],
  boot: [
    "provision_failed",
    "Berth got no working host from",
    "Check that the machine image has Docker and cloud-init, and that its subnet reaches the internet, or the fleet's node.mirror.",
  ],
};

const wordingOf = ({ kind, code }: LaunchFault) => (code === NOT_DIALLED ? NOT_DIALLED_WORDING : wordings[kind]);

export function describeFault(fault: LaunchFault): string {
  const { subject, code, message } = fault;
  return `${wordingOf(fault)[1]} ${subject}: ${withFullStop(message)}${code && ` (${code})`}`;
}

export function faultVerdict(fault: LaunchFault, before: string): Verdict {
  const [reason, , hint] = wordingOf(fault);
  return verdictOf(reason, "provision", `${before} ${describeFault(fault)}`, {
    hint: spotHint(fault) ?? hint,
    evidence: { cause: fault.kind, code: fault.code, detail: fault.message, offer: fault.subject },
  });
}

function spotHint({ code, message, subject }: LaunchFault): string | undefined {
  if (code.includes("ServiceLinkedRole")) return `Have an administrator run: ${CREATE_SPOT_ROLE}`;
  // An instance that may not use its disk's key ends at once, and EC2 may call that only an internal error.
  const isOfKey = /KMS/.test(code + message) || code === "Client.InternalError";
  if (!isOfKey || !subject.startsWith("spot ")) return undefined;
  return `If the disk's key is one of your own, spot's service role needs a grant on it: ${GRANT_KEY_TO_SPOT}`;
}
