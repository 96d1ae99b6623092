// One Nomad agent, server and client, with its state on disk. Left to itself it would probe cloud metadata addresses
// and look for updates, so it runs only inside the test bed, and with both turned off.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder, until } from "../test/support/scratch.ts";

const settings = (folder, socket) => `
data_dir = "${folder}/data"
bind_addr = "127.0.0.1"
disable_update_check = true
advertise {
  http = "127.0.0.1"
  rpc = "127.0.0.1"
  serf = "127.0.0.1"
}
consul {
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}
server {
  enabled = true
  bootstrap_expect = 1
}
client {
  enabled = true
  network_interface = "lo"
  cpu_total_compute = 4000
  options = {
    "fingerprint.allowlist" = "arch,cgroup,cpu,host,memory,network,nomad,signal,storage"
    "driver.allowlist" = "docker"
  }
}
plugin "docker" {
  config {
    endpoint = "unix://${socket}"
    gc {
      image = false
      dangling_containers { enabled = false }
    }
  }
}
`;

export class Nomad {
  #jobs = 0;

  static async start(program, engine) {
    const [nomad, folder] = [new Nomad(), scratchFolder("nomad")];
    const [config, log] = [join(folder, "agent.hcl"), openSync(join(folder, "log"), "a")];
    writeFileSync(config, settings(folder, engine.socket));
    nomad.agent = spawn(program, ["agent", "-config", config], { stdio: ["ignore", log, log] });
    const isReady = async () => {
      const [node] = await nomad.#api("/nodes").catch(() => []);
      return node?.Status === "ready" && node.Drivers.docker?.Healthy;
    };
    await until(isReady, "Nomad's node is ready");
    return nomad;
  }

  async submit(image) {
    const ID = `job-${++this.#jobs}`;
    const task = {
      Name: "task",
      Driver: "docker",
      Config: { image, command: "true" },
      Resources: { CPU: 20, MemoryMB: 32 },
    };
    const group = { Name: "group", EphemeralDisk: { SizeMB: 110 }, Tasks: [task] };
    await this.#api("/jobs", { Job: { ID, Type: "batch", TaskGroups: [group] } });
    return ID;
  }

  async hasEnded(id) {
    const [{ ClientStatus: status } = {}] = await this.#api(`/job/${id}/allocations`);
    if (status === "failed") throw new Error(`Nomad's ${id} failed.`);
    return status === "complete";
  }

  async stop() {
    this.agent.kill();
    await once(this.agent, "exit");
  }

  async #api(path, body) {
    const response = await fetch(
      `http://127.0.0.1:4646/v1${path}`,
      body && { method: "POST", body: JSON.stringify(body) },
    );
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
}
