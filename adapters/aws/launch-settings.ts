// What a launch must know that the stack cannot tell its functions ahead of time.
import { DescribeSecurityGroupsCommand, type EC2Client } from "@aws-sdk/client-ec2";
import type { Ec2, LaunchSettings } from "../../control/ports/ec2.ts";
import type { Clock } from "../../core/clock.ts";
import { messageOf } from "../../core/errors.ts";
import { MINUTE } from "../../core/units.ts";
import { readSubnets } from "./subnets.ts";

/** How long a deploy that changes only the stack's tags may take to reach new instances. */
const CACHE_MS = 5 * MINUTE;

export function launchSettingsReader(client: EC2Client, clock: Clock): Ec2["launchSettings"] {
  const cache = new Map<string, { settings: LaunchSettings; until: number }>();

  async function read(subnetId: string, securityGroupId: string): Promise<LaunchSettings> {
    // Most launches need neither answer, so a permissions boundary that forbids one of these reads must not stop them.
    const refusals: string[] = [];
    const unlessRefused = (error: unknown): undefined => {
      if (Object(error).name !== "UnauthorizedOperation") throw error;
      refusals.push(messageOf(error));
    };
    const [subnets, groups] = await Promise.all([
      readSubnets(client, [subnetId]).catch(unlessRefused),
      // The security group has all of the stack's tags, even those of `cdk deploy --tags`, which no template shows.
      client.send(new DescribeSecurityGroupsCommand({ GroupIds: [securityGroupId] })).catch(unlessRefused),
    ]);
    const tags = groups?.SecurityGroups?.[0]?.Tags ?? [];
    return {
      asksForAddress: !!subnets?.some(({ wayOut, givesAddress }) => wayOut.kind === "internet" && !givesAddress),
      stackTags: Object.fromEntries(tags.map(({ Key = "", Value = "" }) => [Key, Value])),
      refusal: refusals[0],
    };
  }

  return async (subnetId, securityGroupId) => {
    const known = cache.get(subnetId);
    if (known && known.until > clock.now()) return known.settings;
    const settings = await read(subnetId, securityGroupId).catch((error) => known?.settings ?? Promise.reject(error));
    cache.set(subnetId, { settings, until: clock.now() + CACHE_MS });
    return settings;
  };
}
