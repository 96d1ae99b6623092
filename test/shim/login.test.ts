import { expect, it } from "vitest";
import { killsAtLogout } from "../../shim/host/login.ts";

// biome-ignore format: a table
it.each([
  ["ops", "b false", "as 0", "as 0", false],
  ["ops", "b true", "as 0", "as 0", true],
  ["root", "b true", "as 0", "as 0", false],
  ["root", "b true", "as 0", 'as 1 "ops"', true],
  ["ops", "b true", "as 0", 'as 2 "root" "ops"', false],
  ["ops", "b true", "as 0", 'as 1 "devops"', true],
  ["ops", "b false", 'as 1 "ops"', "as 0", true],
  ["ops", "b true", 'as 1 "devops"', "as 0", false],
])("knows whether logind kills the processes of %s with KillUserProcesses %s, KillOnlyUsers %s and KillExcludeUsers %s", (user, all, only, excluded, kills) => {
  expect(killsAtLogout(`${all}\n${only}\n${excluded}\n`, user)).toBe(kills);
});
