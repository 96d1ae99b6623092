// Images, built from Debian's static busybox.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { pack } from "tar-stream";

export const digestOf = (bytes) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;

/** `entries` are tar headers, each with its `content`, or with a number of `zeroMegabytes`. */
export async function layer(entries) {
  const tar = pack();
  const [diff, zipped] = [createHash("sha256"), []];
  tar.on("data", (chunk) => diff.update(chunk));
  const done = pipeline(tar, createGzip({ level: 1 }), async (source) => {
    for await (const chunk of source) zipped.push(chunk);
  });
  const megabyte = Buffer.alloc(2 ** 20);
  for (const { content = "", zeroMegabytes, ...rest } of entries) {
    const header = { mode: 0o755, mtime: new Date(0), ...rest };
    if (zeroMegabytes)
      await pipeline(Array(zeroMegabytes).fill(megabyte), tar.entry({ ...header, size: zeroMegabytes * 2 ** 20 }));
    else tar.entry(header, content);
  }
  tar.finalize();
  await done;
  return { blob: Buffer.concat(zipped), diffId: `sha256:${diff.digest("hex")}` };
}

export const busyboxBinary = () =>
  readFileSync(execFileSync("sh", ["-c", "command -v busybox"], { encoding: "utf8" }).trim());

export function busyboxLayer() {
  const applets = execFileSync("busybox", ["--list"], { encoding: "utf8" })
    .split("\n")
    .filter((name) => name && name !== "busybox");
  return layer([
    { name: "bin", type: "directory" },
    { name: "tmp", type: "directory", mode: 0o1777 },
    { name: "bin/busybox", content: busyboxBinary() },
    ...applets.map((name) => ({ name: `bin/${name}`, type: "link", linkname: "bin/busybox" })),
  ]);
}

export const HOST_ARCH = process.arch === "arm64" ? "arm64" : "amd64";
export const OTHER_ARCH = HOST_ARCH === "amd64" ? "arm64" : "amd64";
