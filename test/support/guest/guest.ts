// A whole Linux host under qemu, as build.sh made it. Its network reaches nothing: the tests reach its sshd, and lend it
// single ports of their own through that. Nothing that it writes outlasts qemu.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import ssh2 from "ssh2";
import { MINUTE } from "../../../core/units.ts";
import { scratchFolder, until } from "../scratch.ts";
import { freePort } from "../ssh-host.ts";

const BUILT = process.env.BERTH_GUEST ?? "";

/** Why no guest can be booted here, if none can. */
export const noGuest =
  BUILT && existsSync(join(BUILT, "recipe")) ? undefined : "needs the qemu guest in BERTH_GUEST: see CONTRIBUTING.md";

/** The CPU is emulated, so that the guest also runs where there is no KVM. That makes a boot slow. */
export const BOOT_MS = 8 * MINUTE;

/**
 * Each of these saves emulated CPU, and none bears on a verdict. Above all, with `norandmaps` a program loads at the same
 * address each time, so that qemu can use its translation of the program again.
 */
const SPEED_UPS = [
  "norandmaps",
  "mitigations=off",
  "init_on_alloc=0",
  "apparmor=0",
  "audit=0",
  "preempt=none",
  "transparent_hugepage=never",
];

/** A guest's clock runs on while it waits for a core. If the other tests held it up, Berth would take its host for silent. */
const NICENESS = "-15";

/** ssh2 reports no error for a connection that is closed in the middle of its login or of a command, as a shutdown does. */
function unlessClosed(login, work) {
  return new Promise((resolve, reject) => {
    const onClose = () => reject(new Error("The connection to the guest was closed."));
    login.once("close", onClose);
    work.then(resolve, reject).finally(() => login.off("close", onClose));
  });
}

export class Guest {
  /** It logs in as root and as ops. */
  static key = join(BUILT, "key");

  folder = scratchFolder("guest");
  #lentPorts;
  #login;

  /** With `userData`, cloud-init runs. Each of `lentPorts` on the tests' loopback answers on the guest's too. */
  constructor({ address = "127.0.0.1", port, userData, megabytes = 2048, cpus = 1, lentPorts = [] }) {
    this.#lentPorts = lentPorts;
    this.entry = { hostname: address, port };
    const disks = [join(BUILT, "root.img"), this.#makeDisk("engine.img", "160M", "-N", "3000")];
    if (userData) disks.push(this.#makeSeedDisk(userData));
    const kernelArguments = ["root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet", ...SPEED_UPS];
    if (!userData) kernelArguments.push("cloud-init=disabled");

    // biome-ignore format: each option with its value
    this.qemu = spawn("nice", [
      "-n", NICENESS, "qemu-system-x86_64",
      "-nodefaults", "-display", "none", "-serial", `file:${this.folder}/console.log`,
      "-machine", "q35", "-accel", "tcg", "-cpu", "Westmere,+rdrand", "-smp", String(cpus), "-m", String(megabytes),
      "-kernel", join(BUILT, "kernel"), "-append", kernelArguments.join(" "),
      "-netdev", `user,id=net,restrict=on,hostfwd=tcp:${address}:${port}-:22`,
      "-device", "virtio-net-pci,netdev=net,romfile=",
      // Only the root disk is NVMe, since the kernel numbers several such disks in no fixed order.
      ...disks.flatMap((file, index) => [
        "-drive", `id=disk${index},file=${file},format=raw,if=none,snapshot=on`,
        "-device", index === 0 ? "nvme,serial=root,drive=disk0" : `virtio-blk-pci,drive=disk${index}`,
      ]),
    ], { stdio: ["ignore", "ignore", "inherit"], detached: true });
    // Where Linux shares the CPU between sessions first, a process's own niceness counts only within its session.
    const sessionNiceness = `/proc/${this.qemu.pid}/autogroup`;
    if (existsSync(sessionNiceness)) writeFileSync(sessionNiceness, NICENESS);
    this.poweredOff = once(this.qemu, "exit");
  }

  static async boot(options = {}) {
    const guest = new Guest({ port: await freePort(), ...options });
    await guest.untilUp();
    return guest;
  }

  get isOn() {
    return this.qemu.exitCode === null && this.qemu.signalCode === null;
  }

  /** Waits until root can log in and the engine answers. */
  async untilUp() {
    const tryLogin = async () => {
      this.#login?.destroy();
      this.#login = await this.#logIn();
      // A guest that is still shutting down refuses this.
      await this.sh("systemctl start docker");
      return true;
    };
    const isUp = () => (this.isOn ? tryLogin().catch(() => false) : Promise.reject(new Error("qemu has ended")));
    await until(isUp, "the guest comes up", BOOT_MS).catch((error) => {
      throw new Error(`${error.message}. Its console says:\n${readFileSync(join(this.folder, "console.log"), "utf8")}`);
    });
    for (const port of this.#lentPorts) await promisify(this.#login.forwardIn).call(this.#login, "127.0.0.1", port);
  }

  /** Runs a script as root, and gives what it printed. */
  async sh(script) {
    const run = async () => {
      const channel = await promisify(this.#login.exec).call(this.#login, script);
      return Promise.all([text(channel), text(channel.stderr), once(channel, "close")]);
    };
    const [stdout, stderr, [code]] = await unlessClosed(this.#login, run());
    if (code !== 0) throw new Error(`${script} ended with ${code}: ${stderr}`);
    return stdout.trim();
  }

  /** The lines that a script prints. */
  async lines(script) {
    return (await this.sh(script)).split("\n").filter(Boolean);
  }

  async reboot() {
    const loggedOut = once(this.#login, "close").catch(() => {});
    await this.sh("systemctl reboot").catch(() => {});
    await loggedOut;
    await this.untilUp();
  }

  async halt() {
    this.#login?.destroy();
    this.qemu.kill("SIGKILL");
    await this.poweredOff;
  }

  async #logIn() {
    const login = new ssh2.Client().setMaxListeners(0).on("error", () => {});
    const { hostname: host, port } = this.entry;
    login.connect({ host, port, username: "root", privateKey: readFileSync(Guest.key) });
    await unlessClosed(login, once(login, "ready"));
    return login.setNoDelay().on("tcp connection", ({ destPort }, accept) => {
      const [far, near] = [accept(), connect(destPort, "127.0.0.1")];
      far.pipe(near.on("error", () => far.close())).pipe(far);
    });
  }

  #makeDisk(name, size, ...options) {
    const file = join(this.folder, name);
    execFileSync("mkfs.ext4", ["-q", ...options, file, size], { stdio: "pipe" });
    return file;
  }

  #makeSeedDisk(userData) {
    const seed = join(this.folder, "seed");
    mkdirSync(seed);
    writeFileSync(join(seed, "user-data"), userData);
    writeFileSync(join(seed, "meta-data"), "instance-id: guest\n");
    return this.#makeDisk("seed.img", "4M", "-d", seed);
  }
}
