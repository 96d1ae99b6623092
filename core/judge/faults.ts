// Verdicts on attempts that never ran their command, or were never seen to end.
import type { Fault } from "../evidence.ts";
import { counted } from "../units.ts";
import type { Case, Finding } from "./case.ts";
import { noSpaceToStart } from "./disk.ts";

export function faulted(facts: Case, fault: Fault): Finding {
  const { plan } = facts;
  const { detail } = fault;
  const finding = (reason: Finding["reason"], message: string, hint: string, evidence = {}): Finding => ({
    reason,
    message,
    hint,
    evidence: { image: plan.image, detail, ...evidence },
  });
  const otherPlatform = (message: string) =>
    finding("platform_mismatch", message, "Use an image for the host's platform, or set resources.cpu to arm or x86.");

  switch (fault.kind) {
    case "pull": {
      const failed = (message: string, hint: string) =>
        finding("pull_failed", `${message} in ${counted(fault.tries, "try", "tries")}: ${detail}`, hint, {
          cause: fault.cause,
          tries: fault.tries,
        });
      switch (fault.cause) {
        case "no_space":
          return noSpaceToStart(facts, detail);
        case "not_found":
          return finding("image_not_found", `There is no image ${plan.image}: ${detail}`, "Check its name and tag.");
        case "denied":
          return finding(
            "image_denied",
            `The registry refused access to ${plan.image}: ${detail}`,
            "Check the name, since some registries say this of a missing image too, and then registry_auth.",
          );
        case "platform":
          return otherPlatform(`${plan.image} is not built for this host: ${detail}`);
        case "rate_limited":
          return failed(
            `The registry's rate limit kept ${plan.image} from being pulled`,
            "Sign in with registry_auth for a higher limit, use a mirror, or try later.",
          );
        case "stalled":
          return failed(`The pull of ${plan.image} stalled`, "Check the host's route to the registry, and try again.");
        case "registry":
          return failed(
            `${plan.image} could not be pulled`,
            "Check that the host reaches the registry, and try again.",
          );
      }
    }
    case "no_space":
      return noSpaceToStart(facts, detail);
    case "no_executable": {
      const isShell = !plan.entrypoint && plan.commands.length > 0;
      const message = `${isShell ? "The commands need a shell, and " : ""}${fault.executable} could not be run: ${detail}`;
      const hint = isShell
        ? "Set shell to one that exists there, or run a program directly with entrypoint."
        : "Check the entrypoint's path, and that it is executable.";
      return finding("start_failed", message, hint, { executable: fault.executable });
    }
    case "wrong_format":
      return otherPlatform(`The job's program is not built for this host: ${detail}`);
    case "refused":
      return finding(
        "start_failed",
        `The job could not start: ${detail}`,
        "Check its user, working_dir and entrypoint.",
      );
    case "lost":
      return finding("host_lost", `${losses[fault.cause]}: ${detail}.`, RETRY_INTERRUPTIONS, { cause: fault.cause });
    case "internal":
      return finding("internal_error", `Berth's shim failed: ${detail}`, REPORT_BUG);
  }
}

const losses = {
  reboot: "The host rebooted under the job",
  engine: "The host lost its Docker engine under the job",
  state: "The host lost track of the job",
};

export const RETRY_INTERRUPTIONS = "Run it again. With retry: { on_events: [interruption] } Berth does that for you.";
export const REPORT_BUG = "This is Berth's fault and not the job's. Run it again, and report it if it recurs.";
