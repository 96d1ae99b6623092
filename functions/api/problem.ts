import { STATUS_CODES } from "node:http";
import type { Context } from "hono";
import type * as z from "zod";
import type { ProblemDocument } from "../../core/api.ts";
import { describeProblem, type Problem, parseDocument } from "../../core/spec/problems.ts";

/** A request that cannot be served. It is answered with an RFC 9457 problem document. */
export class Refusal extends Error {
  override name = "Refusal";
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
    const problem: ProblemDocument = { type: "about:blank", title, status, detail: this.message, errors: this.#errors };
    const challenge = status === 401 ? { "www-authenticate": "Bearer" } : undefined;
    return Response.json(problem, { status, headers: { "content-type": "application/problem+json", ...challenge } });
  }
}

const SHOWN = 20;

export function invalidBody(problems: Problem[]): Refusal {
  const token = (part: string | number) => `/${String(part).replaceAll("~", "~0").replaceAll("/", "~1")}`;
  const shown = problems.slice(0, SHOWN);
  const errors = shown.map(({ path, message }) => ({ pointer: path.map(token).join(""), detail: message }));
  return new Refusal(400, shown.map(describeProblem).join("\n"), errors);
}

export function parseQuery<T>(schema: z.ZodType<T>, query: Record<string, string>, subject = "The query's "): T {
  const result = parseDocument(schema, query);
  if (result.ok) return result.value;
  throw new Refusal(400, result.problems.map((problem) => subject + describeProblem(problem)).join("\n"));
}

export function parsed<T>(schema: z.ZodType<T>, body: unknown): T {
  const result = parseDocument(schema, body);
  if (!result.ok) throw invalidBody(result.problems);
  return result.value;
}

export const parseBody = async <T>(context: Context, schema: z.ZodType<T>): Promise<T> =>
  parsed(schema, await jsonBody(context));

export async function jsonBody({ req }: Context): Promise<unknown> {
  const bytes = await req.arrayBuffer();
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    const body: unknown = JSON.parse(text);
    if (keysIn(text) === keysIn(JSON.stringify(body))) return body;
  } catch {
    // The parser's own message quotes the body, which may hold a secret.
    throw new Refusal(400, "The body is not valid JSON in UTF-8.");
  }
  throw new Refusal(400, "The body repeats a key, so one of its values would be lost.");
}

/** Outside its strings, JSON has one colon for each key. */
const keysIn = (json: string) =>
  json
    .replace(/\\./g, "")
    .replace(/"[^"]*"/g, "")
    .split(":").length;
