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
