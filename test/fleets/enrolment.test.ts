import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import { afterEach, expect, it, onTestFinished } from "vitest";
import { fleetBed } from "../support/fleet-bed.ts";
import { describeInBed } from "../support/in-bed.ts";
import { scratchFolder, until } from "../support/scratch.ts";
import { freePort, makeKey } from "../support/ssh-host.ts";

async function runsAJob(user) {
  const id = await user.submit({ commands: "echo hi" });
  return [(await user.final(id)).state, await user.stdout(id)];
}
const RAN = ["succeeded", "hi\n"];

function writeSsh(user, name, content) {
  mkdirSync(join(user.folder, ".ssh"), { recursive: true });
  writeFileSync(join(user.folder, ".ssh", name), content, { mode: 0o600 });
}

describeInBed("enrolment", () => {
  const bed = fleetBed();
  afterEach(bed.stopUsers);

  it("takes RSA, ECDSA and Ed25519 keys, and keeps them out of its answers and its log", async () => {
    const keys = ["rsa", "ecdsa", "ed25519"].map((type) => makeKey(type));
    const hosts = await Promise.all(
      keys.map(async (key) => ({ ...(await bed.newHost({ keys: [key] })).entry, identity_file: key })),
    );
    const user = await bed.userOf(...hosts);

    expect((await user.hosts()).map(({ name, state }) => [name, state])).toEqual(
      [0, 1, 2].map((n) => [`lab-${n}`, "ready"]),
    );
    const seen = JSON.stringify(await user.json("fleet", "ls")) + readFileSync(join(user.home, "local.log"), "utf8");
    expect(seen).not.toContain("PRIVATE KEY");
  });

  it("refuses a key with a passphrase without a prompt, and uses it once ssh-agent has it", async () => {
    const key = makeKey();
    const socket = join(scratchFolder("agent"), "socket");
    const agent = spawn("ssh-agent", ["-D", "-a", socket], { stdio: "ignore" });
    onTestFinished(() => agent.kill());
    await until(() => existsSync(socket));
    execFileSync("ssh-add", ["-q", key], { env: { ...process.env, SSH_AUTH_SOCK: socket } });
    execFileSync("ssh-keygen", ["-q", "-p", "-N", "a passphrase", "-f", key]);
    const host = await bed.newHost({ keys: [key] });

    const refused = await bed.newUser().apply([host], { ssh: { identity_file: key } });
    expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining("has a passphrase, and no ssh-agent")]);
    expect((await bed.newUser({ SSH_AUTH_SOCK: socket }).apply([host], { ssh: { identity_file: key } })).code).toBe(0);
  });

  it("copes with a login shell that is noisy and is not POSIX", async () => {
    const host = await bed.newHost({ shell: "/usr/bin/tcsh" });
    host.write("home/.cshrc", "printf '\\033[32mWelcome\\033[0m\\n{\"id\":1}\\nno newline'\ncd /\n");
    expect(await runsAJob(await bed.userOf(host))).toEqual(RAN);
  });

  it("goes through a jump host, and says which hop failed", async () => {
    const [jump, host] = [await bed.newHost({ forwards: true }), await bed.newHost()];
    const user = bed.newUser();
    const wrongKey = await user.apply([host], { ssh: { proxy_jump: { ...jump.entry, identity_file: makeKey() } } });
    expect(wrongKey.stderr).toContain(`the jump host 127.0.0.1:${jump.port} accepted none of the keys for user ops`);
    const nobody = { hostname: "127.0.0.1", port: await freePort() };

    const { stderr } = await user.apply([host, nobody], { ssh: { proxy_jump: jump.entry } });
    expect(stderr).toContain(`127.0.0.1:${nobody.port} cannot be reached from its jump host`);
    expect(await runsAJob(user)).toEqual(RAN);
    expect(readdirSync(jump.home)).toEqual([]);
  });

  it("follows ~/.ssh/config, and holds a host to the key that known_hosts has for it", async () => {
    const [jump, host] = [await bed.newHost({ forwards: true }), await bed.newHost()];
    const user = bed.newUser();
    const ports = `Host box\n Port ${host.port}\n ProxyJump gate\nHost gate\n Port ${jump.port}\n`;
    writeSsh(user, "config", `${ports}Host *\n HostName 127.0.0.1\n User ops\n`);
    writeSsh(user, "id_ed25519", readFileSync(bed.key));
    const know = (key) => {
      writeSsh(user, "known_hosts", `[127.0.0.1]:${host.port} ${readFileSync(`${key}.pub`, "utf8")}`);
      execFileSync("ssh-keygen", ["-q", "-H", "-f", join(user.folder, ".ssh/known_hosts")], { stdio: "ignore" });
    };
    const apply = () => user.apply(["box"], { ssh: { user: undefined, identity_file: undefined } });

    know(makeKey());
    expect((await apply()).stderr).toContain("has a changed host key");
    expect(host.log).not.toContain("Accepted");
    know(host.hostKey);
    expect((await apply()).code).toBe(0);
    expect((await user.hosts())[0].address).toBe(`127.0.0.1:${host.port} via 127.0.0.1:${jump.port}`);
  });

  it("leaves a public key in ~/.ssh/config to the agent, but refuses one as identity_file", async () => {
    const user = bed.newUser();
    const key = `${makeKey()}.pub`;
    writeSsh(user, "config", `Host box\n IdentityFile ${key}\n`);
    const check = (settings) => {
      const file = user.file({ type: "fleet", name: "lab", ssh_config: { hosts: ["box"], ...settings } });
      return user.spawn(["check", file], { SSH_AUTH_SOCK: "/an/agent" }).done;
    };
    expect(await check({})).toMatchObject({ code: 0 });
    expect(await check({ identity_file: key })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("is a public key"),
    });
  });

  it("refuses a host whose key has changed, says what to do, and takes it back when told to", async () => {
    const host = await bed.newHost();
    const user = await bed.userOf(host);
    await host.halt();
    host.hostKey = makeKey();
    await host.launch();

    await until(async () => (await user.hosts())[0].reason?.includes("changed host key"));
    const again = await user.apply([host]);
    expect([again.code, again.stderr]).toEqual([
      125,
      expect.stringMatching(/SHA256:\S+ in place of SHA256:.*--accept-new-keys/),
    ]);
    expect(host.log).not.toContain("Accepted");
    expect((await user.apply([host], { flags: ["--accept-new-keys"] })).code).toBe(0);
    expect(await runsAJob(user)).toEqual(RAN);
  });

  it("brings a checksummed Node to a host that has none, and refuses one that does not match", async () => {
    const [folder, name] = [scratchFolder("mirror"), `node-v${process.versions.node}-linux-${process.arch}`];
    mkdirSync(join(folder, name, "bin"), { recursive: true });
    copyFileSync(process.execPath, join(folder, name, "bin/node"));
    const archive = execFileSync("tar", ["-c", "-I", "gzip -1", "-C", folder, name], { maxBuffer: 2 ** 30 });
    const mirror = createServer(({ url }, response) =>
      url === `/v${process.versions.node}/${name}.tar.gz` ? response.end(archive) : response.writeHead(404).end(),
    );
    await once(mirror.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => mirror.close());
    const node = { mirror: `http://127.0.0.1:${mirror.address().port}`, version: process.versions.node };
    const [host, user] = [await bed.newHost({ bare: true }), bed.newUser()];

    expect((await user.apply([host], { node })).stderr).toMatch(/failed: the checksum of .* is not the expected one/);
    expect(readdirSync(host.shimFolder)).toEqual([]);
    expect(
      (await user.apply([host], { node: { ...node, sha256: [createHash("sha256").update(archive).digest("hex")] } }))
        .code,
    ).toBe(0);
    expect(await runsAJob(user)).toEqual(RAN);
  });

  it("says of each host that fails why it does, and lets none hold up another", async () => {
    const silent = createTcpServer((socket) => socket.on("error", () => {}));
    await once(silent.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => silent.close());
    const at = (port) => ({ hostname: "127.0.0.1", port });
    const hosts = [
      at(silent.address().port),
      at(await freePort()),
      await bed.newHost({ keys: [makeKey()] }),
      await bed.newHost({ engine: null }),
      await bed.newHost(),
    ];
    const user = bed.newUser();
    await user.apply(hosts, { flags: ["--detach"] });

    await expect
      .poll(async () => (await user.hosts()).map(({ state, reason }) => [state, reason]))
      .toEqual([
        ["enrolling", null],
        ["failed", expect.stringContaining("refused the connection")],
        ["failed", expect.stringContaining("accepted none of the keys for user ops")],
        ["unhealthy", expect.stringContaining("it has no Docker engine: nothing listens at")],
        ["ready", null],
      ]);
    expect(await runsAJob(user)).toEqual(RAN);
  });

  it("keeps a key that works until a new one has logged in, and then drops the old", async () => {
    const next = makeKey();
    const user = await bed.userOf(await bed.newHost({ keys: [bed.key, next] }));
    const [{ address }] = await user.hosts();
    const stored = () =>
      readdirSync(join(user.home, "secrets")).map((name) => readFileSync(join(user.home, "secrets", name), "utf8"));

    const wrong = await user.apply([`ops@${address}`], { ssh: { identity_file: makeKey() } });
    expect([wrong.code, wrong.stderr]).toEqual([125, expect.stringContaining("it keeps its old settings")]);
    await user.stop();
    expect(await runsAJob(await user.start())).toEqual(RAN);

    expect((await user.apply([address], { ssh: { identity_file: next } })).code).toBe(0);
    await expect.poll(stored).toEqual([readFileSync(next, "utf8")]);
  });

  it("refuses a host_key that is not the pinned one, or another user, and changes nothing", async () => {
    const host = await bed.newHost();
    const user = await bed.userOf(host);
    const state = async () => [
      await user.hosts().then((hosts) => hosts.map(({ name, state }) => [name, state])),
      readdirSync(join(user.home, "secrets")),
    ];
    const before = await state();
    const host_key = readFileSync(`${makeKey()}.pub`, "utf8").split(" ").slice(0, 2).join(" ");
    for (const change of [{ host_key }, { user: "other", identity_file: makeKey() }]) {
      expect(
        (
          await user.apply([
            { hostname: "127.0.0.1", port: await freePort() },
            { ...host.entry, ...change },
          ])
        ).code,
      ).toBe(2);
    }
    expect(await state()).toEqual(before);
  });

  it("keeps one record for a host that moves behind a jump host", async () => {
    const [jump, host] = [await bed.newHost({ forwards: true }), await bed.newHost()];
    const user = await bed.userOf(host);
    await user.apply([host], { ssh: { proxy_jump: jump.entry } });
    expect(await user.hosts()).toMatchObject([
      { name: "lab-0", state: "ready", address: expect.stringContaining(" via ") },
    ]);
  });

  it("installs again by itself where the shim's folder has been deleted", async () => {
    const host = await bed.newHost();
    const user = await bed.userOf(host);
    const [pid, folder] = [host.shimPid, host.shimFolder];
    rmSync(folder, { recursive: true });
    process.kill(pid, "SIGKILL");
    await until(() => existsSync(join(folder, "shim.json")));
    expect(await runsAJob(user)).toEqual(RAN);
  });

  it("lets a host be in one fleet only", async () => {
    const host = await bed.newHost();
    const { code, stderr } = await (await bed.userOf(host)).apply([host], { name: "other" });
    expect([code, stderr]).toEqual([2, expect.stringContaining("is already lab-0")]);
  });

  it("finds GPUs with nvidia-smi, and asks the engine for a job's own", async () => {
    const host = await bed.newHost();
    host.write(
      "bin/nvidia-smi",
      "#!/bin/sh\necho 'GPU-aa, NVIDIA L4, 23034'; echo 'GPU-bb, NVIDIA L4, 23034'\n",
      0o755,
    );
    const user = await bed.userOf(host);
    const { attempts, verdict } = await user.final(
      await user.submit({ commands: "true", resources: { gpu: "24GB.." } }),
    );

    expect([(await user.hosts())[0].capacity.gpus, attempts[0].reserved.gpus]).toEqual([
      ["GPU-aa", "GPU-bb"],
      ["GPU-aa"],
    ]);
    // This engine has no NVIDIA toolkit, and says so only to a device request.
    expect(verdict).toMatchObject({
      reason: "start_failed",
      message: expect.stringContaining('device driver "nvidia"'),
    });

    host.write("bin/nvidia-smi", "#!/bin/sh\necho 'GPU-aa, NVIDIA L4, 23034'\n");
    expect((await user.hostIs("unhealthy")).reason).toBe(
      "nvidia-smi shows 1 of its 2 GPUs, and not NVIDIA L4 (GPU-bb)",
    );
  });
});
