// What the engine's pull errors mean, for the classic image store and for containerd's.
import type { PullCause } from "./evidence.ts";

/** The engine passes on the kernel's own words, in a pull and in a create alike. */
export const NO_SPACE = /no space left on device|disk quota exceeded/i;

/** First match wins: Docker Hub's denial also says "does not exist", and a proxy's error page can say anything. */
const patterns: [PullCause, RegExp][] = [
  ["no_space", NO_SPACE],
  ["rate_limited", /toomanyrequests|too many requests|rate limit|rate exceeded|(?:HTTP|status|code):? 429\b/i],
  [
    "platform",
    /no matching manifest for|no match for platform|does not match the specified platform|cannot be used on this platform/i,
  ],
  [
    "denied",
    /\bdenied$|access denied|denied:|unauthorized|forbidden|no basic auth|authentication required|authorization failed|insufficient_scope|(?:HTTP|status|code):? 40[13]\b/i,
  ],
  ["not_found", /not found|manifest unknown|name unknown|invalid reference format|(?:HTTP|status|code):? 404\b/i],
];

export function classifyPull(error: string, repository: string): PullCause {
  // The engine repeats the image's name, which may itself hold any of these words.
  const path = repository.replace(/^[^/]*[.:][^/]*\//, "");
  const words = error.replace(/\S+/g, (word) => (word.includes(`/${path}`) || word.includes(`${path}:`) ? "" : word));
  return patterns.find(([, pattern]) => pattern.test(words))?.[0] ?? "registry";
}

/** The pause before each further try. A cause with none is final. */
const backoffSeconds: Partial<Record<PullCause, number[]>> = {
  rate_limited: [1, 2, 4, 8, 16, 32],
  // The engine has already tried each broken layer five times.
  registry: [1, 4],
  stalled: [1],
};

export const pullBackoff = (cause: PullCause, failures: number): number | undefined =>
  backoffSeconds[cause]?.[failures - 1];
