// Who a container's `User` is, from its own /etc/passwd and /etc/group, the way that the engine will read them.
import { BadArchive } from "../../../transfer/tar.ts";

export interface Account {
  uid: number;
  gid: number;
  home: string;
}

const isId = (name: string) => /^\d+$/.test(name);

export function accountOf(user: string, passwd: string, groups: string): Account {
  const find = (file: string, name: string, what: string) => {
    const rows = file.split("\n").map((line) => line.split(":"));
    const row = rows.find((fields) => fields[isId(name) ? 2 : 0] === name);
    if (!row && !isId(name)) throw new BadArchive(`the image has no ${what} ${name}`);
    return row ?? ["", "", name];
  };
  const [name, group] = user.split(":");
  const [, , uid, ownGroup = 0, , home] = find(passwd, name || "0", "user");
  return { uid: Number(uid), gid: Number(group ? find(groups, group, "group")[2] : ownGroup), home: home || "/" };
}
