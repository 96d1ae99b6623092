// How `attach` and `exec` reach a running job.
//
// The CLI logs in with a key of its own, which can run only `shim enter ATTEMPT`. After that command's greeting the
// two speak HTTP/2 over its input and output, which gives each forwarded connection a stream of its own:
//
//   POST /port/N   the bytes of one connection to the job's port N, both ways
//   POST /exec     in: a line of `execRequest`, and then stdin. Out: log frames, and the exit code as a trailer
//   POST /resize   the terminal's new size, for that command

import * as z from "zod";
import { hop, hostKey } from "../host/ssh.ts";
import { attemptId } from "./protocol.ts";

export const ATTACH_GREETING = "berth-guest-protocol-1";
export const EXIT_TRAILER = "x-exit-code";

/** Why a request was refused, URL-encoded. */
export const CAUSE_HEADER = "x-cause";

export const terminalSize = z.object({ rows: z.int(), columns: z.int() });
export type TerminalSize = z.infer<typeof terminalSize>;

export const execRequest = z.object({
  argv: z.array(z.string()).min(1),
  terminal: terminalSize.extend({ name: z.string() }).optional(),
});
export type ExecRequest = z.infer<typeof execRequest>;

/** The body of `POST /v1/jobs/{job}/access`, and its answer. */
export const accessRequest = z.strictObject({ publicKey: hostKey });
export const access = z.object({
  attemptId: z.string(),
  /** Empty for the local host. `refusal` says why a hop could not be given the key. */
  hops: z.array(hop.omit({ keys: true }).extend({ refusal: z.string().optional() })),
});
export type Access = z.infer<typeof access>;

/** A change to the short-lived keys with which users may log in to a host, to attach to their jobs. */
export const attachKeyChange = z.object({
  admit: z.object({ attemptId, publicKey: hostKey }).optional(),
  dismissAll: z.boolean().optional(),
});
export type AttachKeyChange = z.infer<typeof attachKeyChange>;
