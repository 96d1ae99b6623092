import { afterAll, beforeAll } from "vitest";
import { Berth } from "./berth.ts";
import { Engine } from "./engine.ts";
import { Registry } from "./registry.ts";
import { until } from "./scratch.ts";
import { makeKey, SshHost } from "./ssh-host.ts";

/** A user of SSH fleets, with no engine of their own. */
export class FleetUser extends Berth {
  hostName = "lab-0";

  apply(hosts, { name = "lab", flags = [], ssh = {}, ...rest } = {}) {
    const sshConfig = { user: "ops", identity_file: this.key, hosts: hosts.map((host) => host.entry ?? host), ...ssh };
    return this.cli("apply", "-f", this.file({ type: "fleet", name, ssh_config: sshConfig, ...rest }), ...flags);
  }

  async hosts() {
    return (await (await this.request("/v1/fleets")).json()).fleets.flatMap(({ name, hosts }) =>
      name === "local" ? [] : hosts,
    );
  }

  hostIs(state, index = 0) {
    return until(
      async () => (await this.hosts())[index].state === state && (await this.hosts())[index],
      `the host is ${state}`,
    );
  }

  submit(job) {
    return super.submit({ image: this.image, ...job });
  }
}

/** Gives a suite a registry, a key and one engine, and clears away whatever its tests make. */
export function fleetBed() {
  const made = { users: [], hosts: [], engines: [] };
  const bed = {
    async newEngine(options) {
      const engine = await Engine.start(options);
      made.engines.push(engine);
      return engine;
    },
    async newHost(options = {}) {
      const host = await SshHost.start({ keys: [bed.key], engine: bed.engine, ...options });
      made.hosts.push(host);
      return host;
    },
    newUser(env) {
      const user = Object.assign(new FleetUser(env), { key: bed.key, image: bed.image });
      made.users.push(user);
      return user;
    },
    /** For a suite whose tests share no user. A control plane that is left running goes on calling its hosts. */
    stopUsers: () => Promise.all(made.users.splice(0).map((user) => user.stop())),
    /** A user whose fleet has these hosts, all ready. */
    async userOf(...hosts) {
      const user = bed.newUser();
      const { code, stderr } = await user.apply(hosts);
      if (code !== 0) throw new Error(stderr);
      return user;
    },
  };
  beforeAll(async () => {
    [bed.engine, bed.registry] = await Promise.all([bed.newEngine(), Registry.start()]);
    bed.image = bed.registry.add("busybox");
    bed.key = makeKey();
  });
  afterAll(async () => {
    await bed.stopUsers();
    await Promise.all(made.hosts.map((host) => host.halt()));
    await Promise.all(made.engines.map((engine) => engine.stop()));
    bed.registry?.stop();
  });
  return bed;
}

/** The most attempts that held room on one host at the same time. */
export function mostAtOnce(jobs) {
  const spans = jobs.flatMap(({ attempts }) => attempts);
  const beside = ({ host, placedAt }) =>
    spans.filter((other) => other.host === host && other.placedAt <= placedAt && placedAt < other.finishedAt);
  return Math.max(...spans.map((span) => beside(span).length));
}
