import { existsSync } from "node:fs";
import { outputOf } from "./programs.ts";

/** Whether systemd has begun to shut the host down. It then signals every job, while the engine may still answer. */
export async function isShuttingDown(): Promise<boolean> {
  if (!existsSync("/run/systemd/system")) return false;
  const state = await outputOf("systemctl", "show", "--property=SystemState");
  // Late in a shutdown nobody may ask systemd any more, and by then this file keeps users from logging in.
  return state === undefined ? existsSync("/run/nologin") : state.trim() === "SystemState=stopping";
}
