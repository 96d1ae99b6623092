import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { codeOf } from "../core/errors.ts";

export async function writeAt(path: string, offset: number, bytes: Buffer): Promise<void> {
  const file = await open(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
  try {
    for (let done = 0; done < bytes.length; ) {
      done += (await file.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
    }
  } finally {
    await file.close();
  }
}

export async function readAt(path: string, offset: number, most: number): Promise<Buffer> {
  const file = await open(path);
  try {
    const buffer = Buffer.allocUnsafe(Math.max(0, Math.min((await file.stat()).size - offset, most)));
    return buffer.subarray(0, (await file.read(buffer, 0, buffer.length, offset)).bytesRead);
  } finally {
    await file.close();
  }
}

export const readIfThere = (path: string, offset: number, most: number): Promise<Buffer | undefined> =>
  readAt(path, offset, most).catch((error): undefined => {
    if (codeOf(error) !== "ENOENT") throw error;
  });
