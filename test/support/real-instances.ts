// Gives each instance that the fake EC2 launches a real sshd and a real engine, set up by its real user data.
//
// An instance is a mount namespace with its own /etc, /home and /run. There is no systemd in it, so `systemctl` only
// takes notes, and a proxy has the engine report the memory and CPUs of the instance's type.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Engine } from "./engine.ts";
import { proxyTo } from "./engine-proxy.ts";
import { processesWith, scratchFolder, until } from "./scratch.ts";
import { makeKey, OPS, sharedNode } from "./ssh-host.ts";

const BOOT = `
set -e
cd "$0"
mount -t overlay -o lowerdir=/etc,upperdir=etc,workdir=work overlay /etc
mount --bind home /home
mount --bind sbin /usr/local/sbin
mount --bind run /run
mount -t tmpfs tmpfs /var/log
mkdir -p /run/sshd /etc/systemd/system
sed -i '/^docker:/d' /etc/group /etc/gshadow
echo docker:x:${OPS}: >> /etc/group
PATH="$0/bin:$PATH" sh user-data
exec "$(command -v sshd)" -D -e -f "$0/sshd_config" -h "$1"
`;

export class RealInstance {
  folder = scratchFolder("instance");

  static async boot({ address, type, request }) {
    const machine = new RealInstance();
    const { folder } = machine;
    for (const path of [tmpdir(), folder]) chmodSync(path, 0o755);
    for (const name of ["etc", "work", "home", "sbin", "run", "bin"]) mkdirSync(join(folder, name));
    machine.engine = await Engine.start();
    const resize = (text) =>
      JSON.stringify({ ...JSON.parse(text), NCPU: type.cpus, MemTotal: Math.floor(type.gibibytes * 2 ** 30 * 0.96) });
    machine.proxy = await proxyTo(machine.engine, {
      rewrite: ({ url }) => url.endsWith("/info") && resize,
      // The stack's API is on the test bed's loopback, and a job with a role must reach it.
      hostConfig: { NetworkMode: "host" },
    });

    machine.env = `PATH=${sharedNode()}:/usr/bin:/bin DOCKER_HOST=unix://${machine.proxy.socket} INSTANCE=${folder}`;
    const write = (name, content) => writeFileSync(join(folder, name), content, { mode: 0o755 });
    write("user-data", atob(request.UserData));
    write("sshd_config", `ListenAddress ${address}:22\nSetEnv ${machine.env}\nPidFile none\n`);
    for (const name of ["systemctl", "shutdown"])
      write(`bin/${name}`, `#!/bin/sh\necho "$@" >> ${folder}/${name}.log\n`);
    const log = openSync(join(folder, "log"), "a");
    machine.sshd = spawn("unshare", ["--mount", "sh", "-c", BOOT, folder, makeKey()], { stdio: ["ignore", log, log] });
    await until(
      () =>
        machine.said("log").includes("Server listening") ||
        (machine.sshd.exitCode && Promise.reject(new Error(machine.said("log")))),
    );
    return machine;
  }

  said(name) {
    return existsSync(join(this.folder, name)) ? readFileSync(join(this.folder, name), "utf8") : "";
  }

  /** Runs a script as its root. */
  sh(script) {
    const env = { PATH: `${this.folder}/bin:${process.env.PATH}`, DOCKER_HOST: `unix://${this.engine.socket}` };
    // Not synchronously through the proxy, which is served by this very process.
    return execFileSync("nsenter", ["--mount", "--target", this.sshd.pid, "sh", "-c", script], {
      env,
      encoding: "utf8",
    });
  }

  async halt() {
    if (this.sshd.kill()) await once(this.sshd, "exit");
    for (const pid of processesWith(`INSTANCE=${this.folder}\0`)) {
      try {
        process.kill(Number(pid), "SIGKILL");
      } catch {}
    }
    this.proxy.server.close().closeAllConnections();
    await this.engine.stop();
  }
}

export function withRealInstances(ec2) {
  const halts = [];
  ec2.onLaunch = (instance) => {
    instance.machine = RealInstance.boot(instance);
  };
  ec2.onEnd = (instance) => halts.push(instance.machine.then((machine) => machine.halt()));
  return async () => {
    for (const instance of ec2.alive) ec2.end(instance);
    await Promise.all(halts);
  };
}
