// The ignore rules that git keeps outside a repository's tree: the user's own file, and the repository's info/exclude.
import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { queryGit } from "../repos/git.ts";

/** The files that may hold rules for the repository whose top is `folder`. The later overrules the earlier. */
export function gitExcludeFiles(folder: string): string[] {
  const gitFolder = commonGitFolder(folder);
  return gitFolder ? [usersExcludeFile(folder), join(gitFolder, "info", "exclude")] : [];
}

/** The files that git tracks though a rule matches them, and the folders above them, as absolute paths. */
export function trackedDespiteRules(top: string): Set<string> {
  const names = queryGit(top, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")?.split("\0") ?? [];
  const paths = new Set<string>();
  for (const name of names) {
    for (let path = resolve(top, name); path !== top && !paths.has(path); path = dirname(path)) paths.add(path);
  }
  return paths;
}

/** In a submodule or a linked worktree, `.git` is a file that names the real folder. Worktrees then share another. */
function commonGitFolder(top: string): string | undefined {
  const dotGit = join(top, ".git");
  if (statSync(dotGit, { throwIfNoEntry: false })?.isDirectory()) return dotGit;
  const [, named] = /^gitdir: (.+)/.exec(textOf(dotGit)) ?? [];
  return named && resolve(top, named, textOf(resolve(top, named, "commondir")).trim());
}

/** Only git can follow all the includes of its configuration. Without git, the file is in its default place. */
function usersExcludeFile(top: string): string {
  const configured = queryGit(top, "config", "--null", "--path", "--get", "core.excludesFile");
  if (configured !== undefined) return resolve(top, configured.replace(/\0$/, ""));
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
}

function textOf(file: string): string {
  return statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, "utf8") : "";
}
