// Verdicts on attempts that never ran their command, or were never seen to end.

import { NO_PYTHON } from "../command/script.ts";
import { counted, withFullStop } from "../units.ts";
import type { Case, Finding } from "./case.ts";
import { noSpaceToStart } from "./disk.ts";
import type { Fault } from "./evidence.ts";
import type { Reason } from "./verdict.ts";

export const RETRY_INTERRUPTIONS =
  "Run the job again. To have Berth do that for you, set retry: { on_events: [interruption] }.";
export const AVOID_SPOT =
  "Keep a checkpoint in outputs, so that the next attempt resumes, or set spot_policy: on-demand.";
export const REPORT_BUG =
  "This is Berth's fault and not the job's. Run the job again, and report a bug if this happens again.";
const OTHER_PLATFORM = "Use an image for the host's platform, or set resources.cpu to arm or x86.";

export const losses = {
  reboot: "The host rebooted while the job was running",
  shutdown: "The host shut down while the job was running",
  engine: "The host lost its Docker engine while the job was running",
  state: "The host lost track of the job",
};

type Wording = [reason: Reason, whatHappened: string, hint: string];

/** Berth's own first command failed, so none of the job's ran. */
export function withoutPython({ plan, evidence }: Case): Finding | undefined {
  if (!evidence.signs.includes("no_python") || !plan.commands[0]?.includes(NO_PYTHON)) return undefined;
  return {
    reason: "start_failed",
    message: `The Python that the job asks for could not be set up ${plan.image ? `in ${plan.image}` : "on this host"}. The job's log says why.`,
    hint: plan.image ? "The image needs uv, and a way to fetch Python." : "Install uv, or give the job an image.",
    evidence: { image: plan.image },
  };
}

/** Berth's own first command for a job with `docker: true` failed, so none of the job's commands ran. */
export function withoutEngine({ plan, evidence }: Case): Finding | undefined {
  if (!plan.docker || !evidence.signs.includes("no_engine")) return undefined;
  return {
    reason: "start_failed",
    message: `The job's own Docker engine did not start in ${plan.image}. The job's log says why.`,
    hint: "The image needs dockerd and docker. If you leave image out, Berth chooses an image that has both.",
    evidence: { image: plan.image },
  };
}

export function faulted(facts: Case, fault: Fault): Finding {
  const wording = fault.kind === "pull" ? ofPull(facts, fault) : ofOther(facts, fault);
  if (!wording) return noSpaceToStart(facts, fault.detail);
  const [reason, whatHappened, hint] = wording;
  const { kind: _, ...particulars } = fault;
  const message = `${whatHappened}: ${withFullStop(fault.detail)}`;
  return { reason, message, hint, evidence: { image: facts.plan.image, ...particulars } };
}

/** Returns nothing for a full disk, which `noSpaceToStart` describes. */
function ofPull({ plan: { image } }: Case, { cause, tries }: Extract<Fault, { kind: "pull" }>): Wording | undefined {
  const inTries = `in ${counted(tries, "try", "tries")}`;
  switch (cause) {
    case "no_space":
      return undefined;
    case "not_found":
      return ["image_not_found", `There is no image ${image}`, "Check the image's name and tag."];
    case "denied":
      return [
        "image_denied",
        `The registry refused access to ${image}`,
        "Check the image's name, since some registries also refuse access when an image does not exist. Then check registry_auth.",
      ];
    case "platform":
      return ["platform_mismatch", `${image} is not built for this host`, OTHER_PLATFORM];
    case "rate_limited":
      return [
        "pull_failed",
        `${image} could not be pulled ${inTries}, because of the registry's rate limit`,
        "Sign in with registry_auth for a higher limit, use a mirror, or try later.",
      ];
    case "stalled":
      return ["pull_failed", `The pull of ${image} stalled ${inTries}`, "Check the host's route to the registry."];
    case "registry":
      return ["pull_failed", `${image} could not be pulled ${inTries}`, "Check that the host reaches the registry."];
  }
}

function ofOther({ plan }: Case, fault: Exclude<Fault, { kind: "pull" }>): Wording | undefined {
  switch (fault.kind) {
    case "no_space":
      return undefined;
    case "no_executable":
      return !plan.entrypoint && plan.commands.length > 0
        ? [
            "start_failed",
            `The commands need a shell, and ${fault.executable} could not be run`,
            "Set shell to a shell that exists where the job runs, or run a program directly with entrypoint.",
          ]
        : [
            "start_failed",
            `${fault.executable} could not be run`,
            "Check the program's path, and that it is executable. For a script, also check the #! line, and that the line endings are not CRLF.",
          ];
    case "wrong_format":
      return ["platform_mismatch", "The job's program is not built for this host", OTHER_PLATFORM];
    case "refused":
      return [
        "start_failed",
        "The job could not start",
        plan.entrypoint || plan.commands.length > 0
          ? plan.runtime === "process"
            ? "Give the job an image. A job with no image cannot set user, and its working_dir must exist or start with ~/."
            : "Check the job's user and working_dir."
          : "Give the job commands or an entrypoint.",
      ];
    case "not_placed":
      return [
        "start_failed",
        `${fault.path} could not be put in place`,
        fault.isStoreFailure
          ? "The job is not at fault. Check that the host can reach the stack's S3 bucket, and submit the job again."
          : "Check that path in the job's files, inputs and outputs.",
      ];
    case "repo_path_taken":
      return [
        "start_failed",
        "The job's repository could not be put in place",
        "Give the repository another path in repos, or change working_dir. To keep the files that are already there, set if_exists: skip.",
      ];
    case "lost":
      return ["host_lost", losses[fault.cause], RETRY_INTERRUPTIONS];
    case "internal":
      return ["internal_error", "Berth's shim failed", REPORT_BUG];
  }
}
