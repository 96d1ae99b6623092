import { AuditTable } from "./audit.ts";
import { CostTables } from "./costs.ts";
import { HostTable } from "./hosts.ts";
import type { TableAccess } from "./items.ts";
import { JobTable } from "./jobs.ts";
import { ScheduleTable } from "./schedules.ts";
import { TeamTables } from "./teams.ts";
import { UpgradeTable } from "./upgrade.ts";

/** The stores that a stack and local mode both have. */
export function storesIn(access: TableAccess) {
  const upgrade = new UpgradeTable(access);
  return {
    jobs: new JobTable(access, upgrade),
    hosts: new HostTable(access, upgrade),
    schedules: new ScheduleTable(access),
    teams: new TeamTables(access),
    costs: new CostTables(access),
    audit: new AuditTable(access),
  };
}
