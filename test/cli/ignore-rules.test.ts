import { expect, it } from "vitest";
import { entriesOf } from "../../cli/files/local-files.ts";
import { Berth } from "../support/berth.ts";

async function sent(tree, root) {
  const user = new Berth();
  for (const [name, content] of Object.entries(tree)) user.file(content, name);
  const names = [];
  for await (const { name, type } of entriesOf(`${user.folder}/${root}`, user.folder)) {
    if (type === "file" && !name.endsWith("ignore")) names.push(name);
  }
  return names;
}

it.each([
  [
    "all three files",
    { ".gitignore": "a", ".dstackignore": "b", ".berthignore": "c\n!a", a: "", b: "", c: "" },
    ".",
    ["a"],
  ],
  [
    "a folder's own rules",
    { "x/.gitignore": "/a\n!*.log", ".gitignore": "*.log", "x/a": "", "x/1.log": "", "y/a": "", "y/1.log": "" },
    ".",
    ["x/1.log", "y/a"],
  ],
  ["the rules above a folder", { ".gitignore": ".env\n/top", "src/.env": "", "src/top": "" }, "src", ["top"]],
  [
    "a listed folder that is ignored",
    { ".gitignore": "up/\n.env", "up/[d] a/a": "", "up/[d] a/.env": "" },
    "up/[d] a",
    ["a"],
  ],
  ["a listed file that is ignored", { ".gitignore": ".env", ".env": "" }, ".env", ["."]],
  ["no .git", { ".git/config": "", a: "" }, ".", ["a"]],
  [".git when it is asked for", { ".git/config": "", ".berthignore": "!.git" }, ".", [".git/config"]],
  ["letter case, and a name of dots", { ".gitignore": "A", a: "", "...": "" }, ".", ["...", "a"]],
])("sends what git would keep: %s", async (_, tree, root, expected) => {
  expect(await sent(tree, root)).toEqual(expected);
});
