// When one rank of a real PyTorch job fails, is that rank named? Run with: BERTH_PYTORCH=FOLDER npm run bench:torchrun
//
// The folder is a conda environment, or any other that has bin/torchrun and its own Python. No public image can be pulled,
// so the jobs borrow it, and the system's libraries, from this machine.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { Engine } from "../test/support/engine.ts";
import { FleetUser } from "../test/support/fleet-bed.ts";
import { layer } from "../test/support/images.ts";
import { addMachines, GATEWAY } from "../test/support/machine-network.ts";
import { Registry } from "../test/support/registry.ts";
import { makeKey, SshHost } from "../test/support/ssh-host.ts";
import { requireBed } from "./places.ts";

const NODES = 3;
const RUNS = 6;
const REASONS = { none: "completed", exception: "exit_nonzero", crash: "exit_nonzero", memory: "oom_killed" };
const TORCHRUN =
  "torchrun --nnodes $BERTH_NODES --node-rank $BERTH_NODE_RANK --master-addr $BERTH_MASTER_ADDR --nproc-per-node 1 torchrun.py";

requireBed();
const pytorch = process.env.BERTH_PYTORCH;
if (!pytorch) throw new Error("Set BERTH_PYTORCH to a folder that has bin/torchrun.");
const borrowed = ["/usr", pytorch];

const machines = addMachines(NODES);
const [registry, key] = [await Registry.start({ address: GATEWAY }), makeKey()];
const links = ["lib", "lib64"].map((name) => ({ name, type: "symlink", linkname: `usr/${name}` }));
const image = registry.add("pytorch", {
  layers: [registry.busybox, await layer(links)],
  config: { Env: [`PATH=${pytorch}/bin:/usr/bin:/bin`], WorkingDir: "/work" },
});
const engines = await Promise.all(machines.map((machine) => Engine.start({ machine })));
const hosts = await Promise.all(
  machines.map((machine, index) => SshHost.start({ keys: [key], machine, engine: engines[index] })),
);
const berth = await Object.assign(new FleetUser(), { key }).start();
await berth.apply(hosts, { allow: { volumes: borrowed } });
copyFileSync("bench/torchrun.py", join(berth.folder, "torchrun.py"));

const jobWith = (fault, culprit) => ({
  image,
  nodes: NODES,
  files: ["torchrun.py"],
  volumes: borrowed.map((path) => `${path}:${path}`),
  resources: { cpu: 1, memory: "1GB" },
  // These hosts' names resolve to no address, so Gloo has to be told which network to listen on.
  env: { FAULT: fault, CULPRIT: `${culprit}`, GLOO_SOCKET_IFNAME: "eth0" },
  commands: [TORCHRUN],
});

for (const fault of Object.keys(REASONS)) {
  const result = { fault, runs: fault === "none" ? 1 : RUNS, named: 0 };
  for (let run = 0; run < result.runs; run++) {
    const culprit = fault === "none" ? undefined : run % NODES;
    const { job, verdict } = await berth.run(jobWith(fault, culprit));
    if (verdict.reason === REASONS[fault] && verdict.evidence.rank === culprit) result.named++;
    else console.error(`With the fault "${fault}" in rank ${culprit}, ${job.id} ended so: ${verdict.message}`);
  }
  console.log(JSON.stringify(result));
  if (result.named < result.runs) process.exitCode = 1;
}

await berth.stop();
registry.stop();
await Promise.all(hosts.map((host) => host.halt()));
await Promise.all(engines.map((engine) => engine.stop()));
