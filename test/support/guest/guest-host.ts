// The guest as somebody's own SSH host. Its user, ops, is in the docker group and has no sudo.
import { afterAll, beforeAll } from "vitest";
import { FleetUser } from "../fleet-bed.ts";
import { describeInBed } from "../in-bed.ts";
import { Registry } from "../registry.ts";
import { until } from "../scratch.ts";
import { BOOT_MS, Guest, noGuest } from "./guest.ts";

/** The engine's settings for each of its two image stores. */
export const imageStores = {
  overlay2: {},
  containerd: { features: { "containerd-snapshotter": true } },
};

/** Under a limit of 32 MB, the kernel kills this within a few milliseconds of its start. */
export const FAST_KILL = "dd if=/dev/zero of=/dev/null bs=64M count=1";

/** A container's network takes a fifth of a short job's emulated CPU, and no job on a guest uses it. */
const NO_CONTAINER_NETWORK = { bridge: "none", iptables: false };

export class GuestHost {
  /** Boots a guest, lends it a registry that has busybox, and enrols it. */
  async start(options) {
    this.registry = await Registry.start();
    this.guest = await Guest.boot({ ...options, lentPorts: [this.registry.server.address().port] });
    // qemu must translate each piece of code that Node compiles, which costs far more than the compiling saves.
    await this.guest.sh("echo NODE_OPTIONS=--jitless >> /etc/environment");
    await this.restartEngine();
    this.image = this.registry.add("busybox");
    this.user = Object.assign(new FleetUser(), { key: Guest.key, image: this.image, waitMs: 240_000 });
    await this.enrol();
    return this;
  }

  /** Applies a fleet with the guest as its one host, and gives what the command printed. */
  async enrol() {
    const result = await this.user.apply([this.guest]);
    if (result.code !== 0) throw new Error(result.stderr);
    return result;
  }

  /** Restarts the engine, with these settings. */
  restartEngine(settings = {}) {
    const write = `echo '${JSON.stringify({ ...NO_CONTAINER_NETWORK, ...settings })}' > /etc/docker/daemon.json`;
    // systemd refuses a fourth start of the engine within a minute, unless its count is reset.
    return this.guest.sh(`${write} && systemctl reset-failed docker && systemctl restart docker`);
  }

  /** Restarts the engine with these settings, and waits until the host takes work again. */
  async useEngine(settings) {
    await this.restartEngine(settings);
    await this.untilReady();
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

  /** Waits until the host takes work. */
  untilReady() {
    return until(async () => (await this.user.hosts())[0].state === "ready", "the host is ready", BOOT_MS);
  }

  containers() {
    return this.guest.lines("docker ps --all --format '{{.Names}}'");
  }

  /** The cgroups that Berth has had the engine make. */
  parentCgroups() {
    return this.guest.lines("find /sys/fs/cgroup -maxdepth 2 -name '*berth_*'");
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
    await this.user?.stop();
    await this.guest?.halt();
    this.registry?.stop();
  }
}

/** A suite that has a guest to itself, and is skipped with the reason where there can be none. */
export function describeOnGuest(name, suite) {
  const withGuest = () => {
    const host = new GuestHost();
    beforeAll(() => host.start(), BOOT_MS);
    afterAll(() => host.stop());
    suite(host);
  };
  describeInBed(name, withGuest, noGuest);
}
