import { expect, it } from "vitest";
import { Berth } from "../support/berth.ts";

const berth = new Berth({ SSH_AUTH_SOCK: "/an/agent" });
const fleet = (...hosts) =>
  `type: fleet\nname: lab\nssh_config:\n  user: ops\n  hosts:\n${hosts.map((host) => `    - ${host}\n`).join("")}`;

it.each([
  ["box", { hostname: "box", user: "ops", port: 22 }],
  ["me@box:2222", { hostname: "box", user: "me", port: 2222 }],
  ["fe80::1", { hostname: "fe80::1", port: 22 }],
  ["'[::1]:2222'", { hostname: "::1", port: 2222 }],
  ["{ hostname: box, port: 2, blocks: auto }", { hostname: "box", port: 2 }],
])("reads the host %s", async (host, hop) => {
  expect((await berth.json("check", berth.file(fleet(host)))).hosts).toMatchObject([{ hops: [hop] }]);
});

it.each([
  [fleet("a", "b", "a:22"), "bad.yml:8: a is listed twice."],
  [fleet("{ hostname: a, prot: 2 }"), 'bad.yml:6: ssh_config.hosts[0].prot: unknown key. The nearest is "port".'],
  [fleet("-oProxyCommand=x"), "bad.yml:6: ssh_config.hosts[0].hostname: must be a host's name"],
  [fleet("{ hostname: a, identity_file: absent }"), "there is no key file"],
  [fleet("a").replace("type: fleet\n", ""), 'starts with "type: fleet"'],
  [`${fleet("a")}nodes: 0..3\n`, "ssh_config: cannot go with nodes"],
])("exits with 2 for bad fleet file %#, and says why", async (content, message) => {
  expect(await berth.cli("check", berth.file(content, "bad.yml"))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});

it("refuses --as-file for a fleet file", async () => {
  expect(await berth.cli("check", berth.file(fleet("a")), "--as-file")).toMatchObject({
    code: 2,
    stderr: "berth: --as-file works only with a job or pipeline file.\n",
  });
});

it("reads a file of 1,000 hosts that share an anchor as far as its last host", async () => {
  const host = (n) => `hostname: h${n}\n      <<: *login\n      internal_ip: 10.0.0.1\n      blocks: auto`;
  const hosts = Array.from({ length: 999 }, (_, n) => host(n));
  const login = "x-login: &login { user: me, port: 2, proxy_jump: { hostname: gate, user: me, port: 2 } }\n";
  // A mistake in the last host spares the test a thousand runs of ssh.
  const { stderr } = await berth.cli("check", berth.file(login + fleet(...hosts, "{ hostname: a, prot: 2 }")));
  expect(stderr).toMatch(/^berth: \S+:4003: ssh_config.hosts\[999\].prot: unknown key. The nearest is "port".\n$/);
});

it("reports only the first 20 problems of a fleet file", async () => {
  const { stderr } = await berth.cli("check", berth.file(fleet(...Array(1000).fill("{ hostname: a, b: 1, c: 1 }"))));
  expect(stderr.trim().split("\n")).toHaveLength(20);
});
