import { STATUS_CODES } from "node:http";
import type { Context } from "hono";
import type * as z from "zod";
import type { ProblemDocument } from "../../core/api/bodies.ts";
import { inputLimits } from "../../core/limits.ts";
import { RELEASE } from "../../core/release.ts";
import { describeProblem, type Problem, parseDocument, TOO_DEEP, TOO_MANY_ENTRIES } from "../../core/spec/problems.ts";

/** A request that cannot be served. It is answered with an RFC 9457 problem document. */
export class ApiError extends Error {
  override name = "ApiError";
  readonly status: number;
  readonly #errors: ProblemDocument["errors"];

  constructor(status: number, detail: string, errors?: ProblemDocument["errors"]) {
    super(detail);
    this.status = status;
    this.#errors = errors;
  }

  toResponse(): Response {
    const { status } = this;
    const title = STATUS_CODES[status] ?? "Error";
    const problem: ProblemDocument = {
      type: "about:blank",
      title,
      status,
      detail: this.message,
      ...(this.#errors && { errors: this.#errors, release: RELEASE }),
    };
    const challenge = status === 401 ? { "www-authenticate": "Bearer" } : undefined;
    return Response.json(problem, { status, headers: { "content-type": "application/problem+json", ...challenge } });
  }
}

export function invalidBody(problems: Problem[], status = 400): ApiError {
  const token = (part: string | number) => `/${String(part).replaceAll("~", "~0").replaceAll("/", "~1")}`;
  const shown = problems.slice(0, inputLimits.problems);
  const errors = shown.map(({ path, message }) => ({ pointer: path.map(token).join(""), detail: message }));
  return new ApiError(status, shown.map(describeProblem).join("\n"), errors);
}

export function parseQuery<T>(schema: z.ZodType<T>, query: Record<string, string>, subject = "The query's "): T {
  const result = parseDocument(schema, query);
  if (result.ok) return result.value;
  throw new ApiError(400, result.problems.map((problem) => subject + describeProblem(problem)).join("\n"));
}

export async function jsonBody({ req }: Context): Promise<unknown> {
  const bytes = await req.arrayBuffer();
  const text = orInvalidJson(() => new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  const { depth, entries, keys } = measureJson(text);
  if (depth > inputLimits.documentDepth) throw new ApiError(400, `The body ${TOO_DEEP}`);
  if (entries > inputLimits.documentEntries) throw new ApiError(400, `The body ${TOO_MANY_ENTRIES}`);
  const body: unknown = orInvalidJson(() => JSON.parse(text));
  if (keys === measureJson(JSON.stringify(body)).keys) return body;
  throw new ApiError(400, "The body repeats a key, so one of its values would be lost.");
}

function orInvalidJson<T>(read: () => T): T {
  try {
    return read();
  } catch {
    // The parser's own message quotes the body, which may hold a secret.
    throw new ApiError(400, "The body is not valid JSON in UTF-8.");
  }
}

/** Outside its strings, JSON has a colon for each key, and a comma or an opening bracket before each entry. */
function measureJson(json: string): { depth: number; entries: number; keys: number } {
  const outline = json
    .replace(/\\./g, "")
    .replace(/"[^"]*"/g, "0")
    .replace(/\s+/g, "");
  const size = { depth: 0, entries: 0, keys: 0 };
  let open = 0;
  let previous = "";
  for (const character of outline) {
    if (character === "]" || character === "}") open--;
    else if (previous === "," || previous === "[" || previous === "{") size.entries++;
    if (character === "[" || character === "{") size.depth = Math.max(size.depth, ++open);
    if (character === ":") size.keys++;
    previous = character;
  }
  return size;
}
