import { createHash, timingSafeEqual } from "node:crypto";

const digest = (text: string) => createHash("sha256").update(text).digest();

/** Whether an Authorization header carries `token`, in a time that gives nothing away. */
export const bears = (header: string | null | undefined, token: string): boolean =>
  timingSafeEqual(digest(header?.replace(/^bearer +/i, "") ?? ""), digest(token));
