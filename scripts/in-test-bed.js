// Runs a command inside the test bed: new network, mount and pid namespaces, so that no packet can leave and every
// process and mount ends with the command. Without the means to make one, the command runs as it is, and is told why.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { offlineEnv } from "./offline-env.js";

const PROGRAMS = [
  "unshare",
  "tini",
  "nsenter",
  "mpicc",
  "mpirun",
  "ip",
  "dockerd",
  "busybox",
  "mkfs.ext4",
  "sshd",
  "ssh",
  "tcsh",
  "script",
  "ps",
  "docker",
  "useradd",
  "openssl",
];
const NAMESPACES = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];

const env = {
  ...process.env,
  PATH: `${resolve("node_modules/.bin")}:${process.env.PATH}:/usr/sbin:/sbin`,
  ...offlineEnv,
  // Node 20 parses these certificates at every start, which can cost more than the command itself. No test needs them.
  NODE_EXTRA_CA_CERTS: undefined,
};
const succeeds = (program, ...args) => spawnSync(program, args, { env, stdio: "ignore" }).status === 0;

function obstacle() {
  if (process.platform !== "linux" || process.getuid() !== 0) return "needs root on Linux";
  const missing = PROGRAMS.filter((program) => !succeeds("sh", "-c", 'command -v "$0"', program));
  if (missing.length > 0) return `needs ${missing.join(", ")}: see .ci/run`;
  return succeeds("unshare", ...NAMESPACES, "true") ? undefined : "needs the right to make namespaces";
}

function removeCgroup(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeCgroup(join(folder, entry.name));
  }
  rmdirSync(folder);
}

const command = process.argv.slice(2);
const noBed = obstacle();
const cgroup = `berth-bed-${process.pid}`;
const scratch = mkdtempSync(join(tmpdir(), "berth-"));
const enter = 'ip link set lo up && mount -t tmpfs tmpfs /run && exec "$@"';
const [program, ...args] = noBed
  ? command
  : ["unshare", ...NAMESPACES, "tini", "--", "sh", "-c", enter, "sh", ...command];
const bedEnv = noBed ? { BERTH_NO_BED: noBed } : { BERTH_BED_CGROUP: `/${cgroup}` };

// On cgroup v2 a controller reaches a cgroup only if each one above has passed it down.
if (!noBed && existsSync("/sys/fs/cgroup/cgroup.controllers")) {
  for (const folder of ["/sys/fs/cgroup", join("/sys/fs/cgroup", cgroup)]) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "cgroup.subtree_control"), "+memory +cpu +pids");
  }
}

process.on("SIGINT", () => {});
process.exitCode =
  spawnSync(program, args, { env: { ...env, ...bedEnv, TMPDIR: scratch }, stdio: "inherit" }).status ?? 1;

rmSync(scratch, { recursive: true, force: true });
if (!noBed) {
  const hierarchies = ["", ...readdirSync("/sys/fs/cgroup")].map((name) => join("/sys/fs/cgroup", name, cgroup));
  for (const folder of hierarchies) if (existsSync(folder)) removeCgroup(folder);
}
