// Berth and the real git look at the same repository, and must leave out the same files.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { entriesOf } from "../../cli/files/local-files.ts";
import { scratchFolder } from "../support/scratch.ts";

let home;
beforeEach(() => {
  home = scratchFolder("git");
  const env = {
    HOME: home,
    XDG_CONFIG_HOME: "",
    GIT_CONFIG_GLOBAL: join(home, ".gitconfig"),
    GIT_CONFIG_NOSYSTEM: "1",
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  git(".", "init", "-q", "repo");
});
afterEach(() => vi.unstubAllEnvs());

const git = (folder, ...args) =>
  execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
    cwd: join(home, folder),
    encoding: "utf8",
  });

function write(files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), content);
  }
}

const withoutRuleFiles = (names) => names.filter((name) => name && !name.endsWith("ignore")).sort();
const keptByGit = (folder) =>
  withoutRuleFiles(git(folder, "ls-files", "--cached", "--others", "--exclude-standard").split("\n"));

async function sent(folder) {
  const names = [];
  for await (const { name, type } of entriesOf(join(home, folder), home)) if (type === "file") names.push(name);
  return withoutRuleFiles(names);
}

it.each([
  ["info/exclude", { "repo/.git/info/exclude": "a\n" }, ["b"]],
  ["the user's default file", { ".config/git/ignore": "a\n" }, ["b"]],
  [
    "core.excludesFile, in place of that",
    { ".gitconfig": "[core]\nexcludesFile = ~/my rules\n", "my rules": "b\n", ".config/git/ignore": "a\n" },
    ["a"],
  ],
  ["info/exclude over the user's file", { ".config/git/ignore": "a\nb\n", "repo/.git/info/exclude": "!a\n" }, ["a"]],
  [".gitignore over info/exclude", { "repo/.git/info/exclude": "a\nb\n", "repo/.gitignore": "!b\n" }, ["b"]],
])("follows %s", async (_, rules, kept) => {
  write({ "repo/a": "", "repo/b": "", ...rules });
  expect({ berth: await sent("repo"), git: keptByGit("repo") }).toEqual({ berth: kept, git: kept });
});

it("asks about the folder's own repository, when it is run from a hook of another", async () => {
  write({ "repo/kept.log": "" });
  git("repo", "add", ".");
  git(".", "init", "-q", "other");
  write({ "repo/.git/info/exclude": "*.log\n" });
  vi.stubEnv("GIT_DIR", join(home, "other/.git"));
  expect(await sent("repo")).toEqual(["kept.log"]);
});

it("sends a tracked file that an exclude matches, and nothing else from its excluded folder", async () => {
  write({ "repo/kept.log": "", "repo/build/deep/kept": "" });
  git("repo", "add", ".");
  write({
    ".config/git/ignore": "*.log\nbuild/\n",
    "repo/new.log": "",
    "repo/build/new": "",
    "repo/build/deep/new": "",
    "repo/z": "",
  });
  const kept = ["build/deep/kept", "kept.log", "z"];
  expect({ berth: await sent("repo"), git: keptByGit("repo") }).toEqual({ berth: kept, git: kept });
});

it("follows the main repository's info/exclude in a linked worktree", async () => {
  git("repo", "commit", "-q", "--allow-empty", "-m", "First");
  git("repo", "worktree", "add", "-q", "../linked");
  write({ "repo/.git/info/exclude": "a\n", "linked/a": "", "linked/b": "" });
  expect({ berth: await sent("linked"), git: keptByGit("linked") }).toEqual({ berth: ["b"], git: ["b"] });
});

it("follows a submodule's own info/exclude inside it, and lets .berthignore take a file back", async () => {
  mkdirSync(join(home, "repo/.git/modules"));
  git("repo", "init", "-q", "--separate-git-dir", ".git/modules/sub", "sub");
  write({
    "repo/.git/modules/sub/info/exclude": "a\nb\n",
    "repo/.berthignore": "!b\n",
    "repo/a": "",
    "repo/sub/a": "",
    "repo/sub/b": "",
  });
  expect(await sent("repo")).toEqual(["a", "sub/b"]);
});

it("needs no git, and applies none of git's rules outside a repository", async () => {
  vi.stubEnv("PATH", "");
  write({
    ".config/git/ignore": "a\n",
    "repo/.git/info/exclude": "b\n",
    "repo/a": "",
    "repo/b": "",
    "repo/c": "",
    "plain/a": "",
  });
  expect([await sent("repo"), await sent("plain")]).toEqual([["c"], ["a"]]);
});

it("agrees with git on any mix of rules, from the repository's top or from a folder in it", async () => {
  const files = ["a", "b.log", "src/a", "src/b.log", "src/deep/a", "data/a", "data/b.log"];
  write(Object.fromEntries(files.map((name) => [`repo/${name}`, ""])));
  const pattern = fc.constantFrom("a", "/a", "*.log", "src/a", "deep/", "data", "data/*", "**/deep/a", "/src/*.log");
  const rules = fc
    .array(fc.tuple(fc.constantFrom("", "", "!"), pattern), { maxLength: 3 })
    .map((lines) => lines.map((line) => line.join("")).join("\n"));
  await fc.assert(
    fc.asyncProperty(rules, rules, rules, async (users, exclude, gitignore) => {
      write({ ".config/git/ignore": users, "repo/.git/info/exclude": exclude, "repo/.gitignore": gitignore });
      for (const folder of ["repo", "repo/src"]) expect(await sent(folder)).toEqual(keptByGit(folder));
    }),
    { numRuns: 40 },
  );
});
