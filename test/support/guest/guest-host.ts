// The guest as somebody's own SSH host. Its user, ops, is in the docker group and has no sudo.
import { FleetUser } from "../fleet-bed.ts";
import { Registry } from "../registry.ts";
import { until } from "../scratch.ts";
import { Guest } from "./guest.ts";

/** The engine's settings for each of its two image stores. */
export const imageStores = {
  overlay2: {},
  containerd: { features: { "containerd-snapshotter": true } },
};

export class GuestHost {
  /** Boots a guest, and lends it a registry that has busybox. */
  static async start(options) {
    const host = new GuestHost();
    [host.guest, host.registry] = await Promise.all([Guest.boot(options), Registry.start()]);
    await host.guest.lendPort(host.registry.server.address().port);
    host.image = host.registry.add("busybox");
    host.user = Object.assign(new FleetUser(), { key: Guest.key, image: host.image, waitMs: 240_000 });
    return host;
  }

  /** Applies a fleet with the guest as its one host, and gives what the command printed. */
  async enrol() {
    const result = await this.user.apply([this.guest]);
    if (result.code !== 0) throw new Error(result.stderr);
    return result;
  }

  /** Restarts the engine, with these settings. */
  restartEngine(settings = {}) {
    const write = `echo '${JSON.stringify(settings)}' > /etc/docker/daemon.json`;
    // systemd refuses a fourth start of the engine within a minute, unless its count is reset.
    return this.guest.sh(`${write} && systemctl reset-failed docker && systemctl restart docker`);
  }

  /** Runs a job to its end, and gives its record. */
  async run(job) {
    return this.user.final(
      await this.user.submit({ ...job, resources: { cpu: 0.2, memory: "256MB", ...job.resources } }),
    );
  }

  /** Submits a job that prints "up", and gives its id once it has. */
  async startJob(job) {
    const id = await this.user.submit({ ...job, resources: { cpu: 0.2, memory: "32MB", ...job.resources } });
    await this.user.printed(id, "up");
    return id;
  }

  containers() {
    return this.guest.lines("docker ps --all --format '{{.Names}}'");
  }

  /** The cgroups that Berth has had the engine make. */
  parentCgroups() {
    return this.guest.lines("find /sys/fs/cgroup -maxdepth 2 -name '*berth*'");
  }

  /** Nothing if no shim runs. */
  async shimPid() {
    const [pid] = await this.guest.lines("pgrep --uid ops --full 'shim[.]cjs serve' || true");
    return pid;
  }

  /** Stops the control plane, and waits until its login on the guest has ended. */
  async logOut() {
    await this.user.stop();
    await until(async () => (await this.guest.lines("pgrep --uid ops sshd || true")).length === 0);
  }

  async stop() {
    await this.user.stop();
    await this.guest.halt();
    this.registry.stop();
  }
}
