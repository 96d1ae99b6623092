// One Slurm controller and one node, with no authentication. So it runs only inside the test bed, which nothing can reach.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { scratchFolder, until } from "../test/support/scratch.ts";

const settings = (folder, cpus) => `
ClusterName=bench
SlurmctldHost=${hostname().split(".")[0]}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=20000
StateSaveLocation=${folder}
SlurmdSpoolDir=${folder}/spool
SlurmctldPidFile=${folder}/slurmctld.pid
SlurmdPidFile=${folder}/slurmd.pid
NodeName=node NodeHostname=${hostname().split(".")[0]} NodeAddr=127.0.0.1 CPUs=${cpus}
PartitionName=all Nodes=node Default=YES
`;

export class Slurm {
  static async start(cpus) {
    const slurm = new Slurm();
    slurm.folder = scratchFolder("slurm");
    slurm.env = { ...process.env, SLURM_CONF: join(slurm.folder, "slurm.conf") };
    writeFileSync(slurm.env.SLURM_CONF, settings(slurm.folder, cpus));
    // Slurm resolves no address on a machine that has only loopback.
    for (const command of [
      "link add slurm0 type veth peer name slurm1",
      "address add 192.0.2.1/32 dev slurm0",
      "link set slurm0 up",
    ])
      execFileSync("ip", command.split(" "));
    slurm.daemons = ["slurmctld", "slurmd"].map((daemon) => spawn(daemon, ["-D"], { env: slurm.env, stdio: "ignore" }));
    await until(async () => (await slurm.#run("sinfo", "--noheader", "--format=%T").catch(() => "")) === "idle");
    return slurm;
  }

  /** `sbatch --wait` looks only every few seconds, which would count against Slurm. */
  async runArray(count) {
    await this.#run("sbatch", `--array=1-${count}`, `--output=${this.folder}/%a.out`, "--wrap=true");
    while (await this.#run("squeue", "--noheader")) await sleep(200);
    const bad = await this.#run("squeue", "--noheader", "--states=failed,cancelled,node_fail");
    if (bad) throw new Error(`Not every task completed: ${bad}`);
  }

  async stop() {
    for (const daemon of this.daemons) daemon.kill();
    await Promise.all(this.daemons.map((daemon) => once(daemon, "exit")));
  }

  async #run(program, ...args) {
    return (await promisify(execFile)(program, args, { env: this.env, cwd: this.folder })).stdout.trim();
  }
}
