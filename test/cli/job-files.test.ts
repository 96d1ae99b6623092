import { existsSync, readdirSync } from "node:fs";
import { resolve } from "node:path";
import { expect, it } from "vitest";
import { Berth } from "../support/berth.ts";

const berth = new Berth({ FROM_MY_SHELL: "a b=c", SSH_AUTH_SOCK: "/an/agent" });
const CLEAN = "name: train\ncommands:\n  - echo é\n  - |\n    a\n    b\nresources:\n  memory: 8GB\n";
const BOMB = `x-0: &a0 [a, a, a]\n${Array.from({ length: 30 }, (_, n) => `x-${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`).join("\n")}`;
const EXPANDED = "bad.yml: with its aliases written out, it";
const TOO_DEEP = "is nested more deeply than the limit of 32 levels.";
const numbered = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join("");
const nested = (levels) => `${"[".repeat(levels)}a${"]".repeat(levels)}`;

it.each([
  [
    "a misspelt key",
    "commands: [a]\nresources:\n  memroy: 1GB\n",
    'bad.yml:3: resources.memroy: unknown key. The nearest is "memory".',
  ],
  ["a repeated key", "commands: [a]\nname: a\nname: b\n", "bad.yml:3: name: this key is repeated."],
  ["a bad value in a list", "commands:\n  - a\n  - echo a: b\n", "bad.yml:3: commands[1]: must be text."],
  [
    "a variable that is not set",
    "commands: [a]\nenv:\n  - NOT_IN_MY_SHELL\n",
    "bad.yml:3: env[0]: NOT_IN_MY_SHELL is not set.",
  ],
  ["a tab for indentation", "resources:\n\tcpu: 1\n", "bad.yml:2: YAML does not allow a tab"],
  ["a command that starts with !", "commands:\n  - ! grep a b\n", 'bad.yml:2: YAML drops a leading "!"'],
  ["a file to send that is not there", "commands: [a]\nfiles:\n  - absent\n", "bad.yml:3: files: "],
  ["nothing in it", "", "bad.yml:1: a job file is a map"],
  ["a second document", "commands: [a]\n---\nname: b\n", "bad.yml:2: a second document starts here"],
  [
    "an alias with no anchor",
    "commands: [a]\nfiles:\n  - *.py\n",
    "bad.yml:3: no anchor &.py comes before this alias.",
  ],
  ["a merge of what is no map", "x-a: &a b\n<<: *a\n", "bad.yml: Merge sources must be maps"],
  ["aliases that explode", BOMB, `${EXPANDED} is over the limit of 50,000 keys and list entries.`],
  [
    "a long anchor that is used many times",
    `x-a: &a ${"x".repeat(900_000)}\ncommands:\n${"  - *a\n".repeat(990)}`,
    `${EXPANDED} is over the limit of 1 MiB.`,
  ],
  [
    "a large map that is merged many times",
    `x-a: &a\n${numbered(1000, (n) => `  k${n}: 1\n`)}x-b:\n${"  - <<: *a\n".repeat(990)}`,
    `${EXPANDED} is over the limit of 50,000 keys and list entries.`,
  ],
  ["a value that contains itself", "commands: &a [*a]\n", `${EXPANDED} ${TOO_DEEP}`],
  ["400,000 nested brackets", `commands: ${nested(400_000)}`, `bad.yml:1: it ${TOO_DEEP}`],
  ["400,000 nested dashes", `${"- ".repeat(400_000)}a`, `bad.yml:1: it ${TOO_DEEP}`],
  ["33 levels", `commands: a\nx-a: ${nested(32)}`, `bad.yml: it ${TOO_DEEP}`],
  ["70,000 keys", numbered(70_000, (n) => `k${n}: 1\n`), "bad.yml: it is over the limit of 100,000 YAML tokens"],
  ["too many bytes", `# ${"x".repeat(2 ** 20)}`, "bad.yml: it is over the limit of 1 MiB."],
  ["another encoding", Buffer.from(`\uFEFF${CLEAN}`, "utf16le"), "bad.yml: it is not UTF-8 text."],
])("exits with 2 for a file with %s, says where, and stores nothing", async (_, content, message) => {
  const { code, stdout, stderr } = await berth.cli("run", berth.file(content, "bad.yml"));
  expect({ code, stdout, stderr }).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining(`berth: ${message}`),
  });
  expect(existsSync(berth.home)).toBe(false);
});

it.each([
  [["run"], "Give a job file"],
  [["run", "absent.yml"], "absent.yml: there is no such file."],
  [["run", "--memory", "lots", "--", "true"], "--memory: must be a size"],
  [["frobnicate"], "unknown command"],
])("exits with 2 for the usage %j, with one JSON value if asked", async (args, message) => {
  const { code, stdout, stderr } = await berth.cli("--json", ...args);
  expect([code, stderr, JSON.parse(stdout).error]).toEqual([
    2,
    expect.stringContaining(message),
    expect.stringContaining(message),
  ]);
});

it.each([
  ["CRLF and a BOM", `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`],
  ["a unit in another case", CLEAN.replace("8GB", "8 gib")],
  ["anchors", CLEAN.replace("resources:\n", "x-size: &size\n").concat("resources:\n  <<: *size\n")],
  ["an anchor's name that is used again", `x-a: &a 1GB\nx-b: &a 8GB\n${CLEAN.replace("8GB", "*a")}`],
  ["32 levels", `${CLEAN}x-a: ${nested(31)}\n`],
  [
    "JSON with tabs",
    JSON.stringify({ name: "train", commands: ["echo é", "a\nb\n"], resources: { memory: 8 } }, null, "\t"),
  ],
])("reads a file with %s like a clean one", async (_, content) => {
  const clean = await berth.json("check", berth.file(CLEAN));
  expect(clean.commands).toEqual(["echo é", "a\nb\n"]);
  expect(await berth.json("check", berth.file(content))).toEqual(clean);
});

it("keeps values as they were typed, and lets flags override the file", async () => {
  const file = berth.file(
    "commands: [true, 007]\nenv: { V: 1.10, N: 0x1F, B: True, FROM_MY_SHELL: , X: file }\nresources: { memory: 1, cpu: 2 }\n",
  );
  expect(await berth.json("check", file, "--memory", "2GB", "-e", "X=flag")).toMatchObject({
    commands: ["true", "007"],
    env: { V: "1.10", N: "0x1F", B: "True", FROM_MY_SHELL: "a b=c", X: "flag" },
    resources: { memoryBytes: { max: 2 ** 31 }, cpus: { min: 2 } },
  });
});

it("takes a job of 10,000 variables, and one of 2,000 commands", async () => {
  const variables = berth.file(`commands: a\nenv:\n${numbered(10_000, (n) => `  V${n}: a\n`)}`);
  expect(Object.keys((await berth.json("check", variables)).env)).toHaveLength(10_000);
  const commands = berth.file(`entrypoint: echo\ncommands:\n${"  - a\n".repeat(2000)}`);
  expect((await berth.json("check", commands)).commands).toHaveLength(2000);
});

it("never prints a registry's password", async () => {
  const file = berth.file("image: a\nregistry_auth: { username: u, password: '${{ env.FROM_MY_SHELL }}' }\n");
  expect((await berth.json("check", file)).registryAuth).toEqual({ username: "u", password: "(hidden)" });
});

it.each(readdirSync("examples").filter((name) => name.endsWith(".yml")))("accepts examples/%s", async (name) => {
  expect(await berth.cli("check", resolve("examples", name))).toMatchObject({ code: 0, stderr: "" });
});
