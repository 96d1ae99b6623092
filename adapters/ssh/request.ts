// What `link` is asked, and what it answers. Keys travel in here, and so never through an execution's history.

import * as z from "zod";
import { dialFault } from "../../core/host/host.ts";
import { nodeSource, shimSettings, sshAccess } from "../../core/host/ssh.ts";
import { attachKeyChange } from "../../core/protocol/attach.ts";
import { methodName } from "../../core/protocol/protocol.ts";

const target = sshAccess
  .pick({ hops: true, agent: true, installId: true })
  .extend({ privateKeys: z.record(z.string(), z.string()), isInstance: z.boolean().optional() });
export type Target = z.infer<typeof target>;

export const linkRequest = z.discriminatedUnion("task", [
  /** Logs in, sends nothing, and answers with each hop's key. */
  z.object({ task: z.literal("meet"), target }),
  z.object({ task: z.literal("install"), target, settings: shimSettings, node: nodeSource }),
  z.object({ task: z.literal("uninstall"), target }),
  z.object({ task: z.literal("guests"), target, change: attachKeyChange }),
  z.object({ task: z.literal("call"), target, method: methodName, params: z.unknown() }),
]);
export type LinkRequest = z.infer<typeof linkRequest>;

/** A host that fails is an answer. Only `link`'s own faults are thrown, so that they never count against a host. */
export const linkReply = z.union([
  z.object({ unreachable: z.string(), fault: dialFault }),
  z.object({ result: z.unknown().optional() }),
]);
export type LinkReply = z.infer<typeof linkReply>;
