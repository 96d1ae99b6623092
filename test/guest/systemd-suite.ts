// What systemd does to jobs and to the shim: it restarts the engine, ends logins and shuts the host down.
import { beforeAll, expect, it } from "vitest";
import { imageStores } from "../support/guest/guest-host.ts";
import { until } from "../support/scratch.ts";

const PLAIN = { commands: "echo up; sleep 600" };
const TRAPPING = { commands: "trap 'exit 0' TERM; echo up; sleep 600 & wait" };
const lostEngine = { reason: "host_lost", phase: "run", evidence: { cause: "engine" } };

export function systemdSuite(host) {
  beforeAll(() => host.useEngine(imageStores.overlay2));
  const verdictOf = async (id) => (await host.user.final(id)).verdict;
  const warnings = async () => (await host.user.json("doctor")).filter(({ name }) => name === "lab-0");

  it("a restart of the engine is host_lost, also for a job that exits 0 on its signal", async () => {
    const ids = await Promise.all([PLAIN, TRAPPING].map((job) => host.startJob(job)));
    await host.restartEngine();
    expect(await Promise.all(ids.map(verdictOf))).toMatchObject([
      { ...lostEngine, message: expect.stringContaining("code 143") },
      { ...lostEngine, message: expect.stringContaining("code 0") },
    ]);
  });

  it("so is a restart that the shim did not see", async () => {
    await host.untilReady();
    const id = await host.startJob(TRAPPING);
    await host.logOut();
    await host.guest.sh(`kill -9 ${await host.shimPid()}`);
    await host.restartEngine();
    await host.user.start();
    expect(await verdictOf(id)).toMatchObject({
      ...lostEngine,
      message: expect.stringContaining("shim was not running"),
    });
  });

  it("where logind kills the shim and forbids lingering, apply and doctor say so, and a late job is timed_out", async () => {
    await host.logOut();
    await host.guest.sh(`
      kill -9 ${await host.shimPid()}
      printf '[Login]\\nKillUserProcesses=yes\\nKillExcludeUsers=root\\n' > /etc/systemd/logind.conf
      systemctl restart systemd-logind
      systemctl mask --now polkit`);
    const fix = "as root: loginctl enable-linger ops";
    expect((await host.enrol()).stderr).toMatch(new RegExp(`warning: lab-0: systemd-logind kills .*${fix}`));
    expect(await warnings()).toMatchObject([{ status: "warning", hint: expect.stringContaining(fix) }]);

    const id = await host.startJob({ commands: "echo up; sleep 25", max_duration: "20s" });
    await host.logOut();
    await until(async () => !(await host.shimPid()));
    await host.guest.sh(`docker wait berth-${id}-1`);
    await host.user.start();
    expect(await verdictOf(id)).toMatchObject({ reason: "timed_out", message: expect.stringContaining("not running") });
  });

  it("where logind allows lingering, the shim outlives its login, and stops a job on time", async () => {
    await host.guest.sh("systemctl unmask polkit");
    await expect.poll(warnings, { interval: 2000, timeout: 120_000 }).toEqual([]);
    const id = await host.startJob({ ...PLAIN, max_duration: "10s" });
    const shim = await host.shimPid();
    await host.logOut();
    await until(async () => (await host.containers()).length === 0);
    expect(await host.shimPid()).toBe(shim);
    await host.user.start();
    expect(await verdictOf(id)).toMatchObject({ reason: "timed_out", exitCode: 143 });
  });

  it("a shutdown is host_lost, also for a job that exits 0 on its signal while the shim still runs", async () => {
    const id = await host.startJob(TRAPPING);
    // This unit holds the shutdown up before it reaches the engine and the shim, as a slow service does.
    await host.guest.sh(`
      shim_unit=$(cut -d / -f 4 /proc/${await host.shimPid()}/cgroup)
      systemd-run --property="After=docker.service $shim_unit" \\
        --property=RemainAfterExit=yes --property=ExecStop='/bin/sleep 20' true`);
    // An emulated reboot takes so long that a control plane would give the host up for its silence.
    await host.logOut();
    await host.guest.reboot();
    await host.user.start();
    expect(await verdictOf(id)).toMatchObject({ reason: "host_lost", evidence: { cause: "shutdown" } });
    await host.untilReady();
    await expect.poll(() => host.containers(), { interval: 2000 }).toEqual([]);
  });

  it("removing the host ends the lingering that Berth began", async () => {
    expect(await host.guest.lines("ls /var/lib/systemd/linger")).toEqual(["ops"]);
    expect((await host.user.cli("fleet", "rm", "lab")).code).toBe(0);
    expect(
      await host.guest.lines("ls /var/lib/systemd/linger; ls -d /home/ops/.berth-shim 2> /dev/null || true"),
    ).toEqual([]);
  });
}
