// Which paths of a folder are left out: those that .gitignore, .dstackignore and .berthignore name, as git reads them.
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import ignore, { type Ignore } from "ignore";
import { isWithin } from "../../transfer/folder.ts";

/** In one folder, a later file overrules an earlier one. */
const RULE_FILES = [".gitignore", ".dstackignore", ".berthignore"];

function rulesIn(folder: string): { folder: string; rules: Ignore }[] {
  const files = RULE_FILES.map((name) => join(folder, name)).filter((file) =>
    statSync(file, { throwIfNoEntry: false })?.isFile(),
  );
  const text = files.map((file) => new TextDecoder().decode(readFileSync(file))).join("\n");
  return text ? [{ folder, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }] : [];
}

/** The folders above `root` whose rules count: up to its repository's top, or failing that to the job file's folder. */
function foldersAbove(root: string, jobFolder: string): string[] {
  const above: string[] = [];
  for (let folder = root; !existsSync(join(folder, ".git")); folder = dirname(folder)) {
    if (folder === dirname(folder)) return above.filter((one) => isWithin(jobFolder, one));
    above.unshift(dirname(folder));
  }
  return above;
}

/** It must be asked in the order of a walk. Both folders are real paths. */
export function ignoreRules(root: string, jobFolder: string): (name: string, isFolder: boolean) => boolean {
  let inForce = [{ folder: root, rules: ignore().add(".git") }, ...foldersAbove(root, jobFolder).flatMap(rulesIn)];
  // To the library, all that is in an ignored folder is ignored. This is for one that is listed by name, or that
  // another file has let back in.
  const letIn = (path: string) => {
    for (const { folder, rules } of inForce) {
      const parts = relative(folder, path)
        .replace(/[\\*?[ ]/g, "\\$&")
        .split("/");
      if (folder !== path && rules.ignores(`${relative(folder, path)}/`))
        rules.add(parts.map((_, last) => `!/${parts.slice(0, last + 1).join("/")}/`));
    }
  };

  return (name, isFolder) => {
    const path = join(root, name);
    inForce = inForce.filter(({ folder }) => isWithin(folder, path));
    const verdicts =
      name === "."
        ? []
        : inForce.map(({ folder, rules }) => rules.test(relative(folder, path) + (isFolder ? "/" : "")));
    const isIgnored = verdicts.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored ?? false;
    if (isFolder && !isIgnored) {
      letIn(path);
      inForce.push(...rulesIn(path));
    }
    return isIgnored;
  };
}
