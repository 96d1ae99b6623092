// The YAML library takes seconds and gigabytes over some files of under a megabyte. These limits stop it first.
import {
  type Alias,
  type CST,
  type Document,
  isAlias,
  isCollection,
  isPair,
  isScalar,
  Lexer,
  type LineCounter,
  type Node,
  Parser,
  visit,
} from "yaml";
import { inputLimits } from "../core/limits.ts";
import { TOO_DEEP, TOO_MANY_ENTRIES } from "../core/spec/problems.ts";
import { counted, formatSize } from "../core/units.ts";
import { usageError } from "./failure.ts";

/** The lexer's own marks, such as the one before each plain scalar. They stand for nothing in the file. */
const LEXER_MARKS = new Set(["\x02", "\x18", "\x1f"]);

/** Beside the open lists and maps, the parser's stack holds the document and the scalar that is being read. */
const OTHER_STACK_ENTRIES = 2;

/** Does what `Parser.parse` does, but gives up at the first token that is over a limit. */
export function* parseWithinLimits(file: string, source: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let tokens = 0;
  for (const lexeme of new Lexer().lex(source)) {
    if (!LEXER_MARKS.has(lexeme) && ++tokens > inputLimits.yamlTokens) {
      const limit = counted(inputLimits.yamlTokens, "YAML token");
      throw usageError(`${file}: it is over the limit of ${limit} (values, punctuation, spaces and line ends).`);
    }
    yield* parser.next(lexeme);
    if (parser.stack.length > inputLimits.documentDepth + OTHER_STACK_ENTRIES) {
      throw usageError(`${file}:${lines.linePos(parser.offset).line}: it ${TOO_DEEP}`);
    }
  }
  yield* parser.end();
}

/**
 * Replaces each alias with the value that it names, and holds the result to the limits of a request's body. The
 * library's own limit counts aliases and not their size, and it searches the whole document for each of them.
 */
export function expandAliases(file: string, document: Document, at: (offset?: number) => string): void {
  const anchors = new Map<string, Node>();
  const targets = new Map<Alias, Node>();
  visit(document, {
    Value(_, node) {
      if (node.anchor) anchors.set(node.anchor, node);
    },
    Alias(_, alias) {
      const target = anchors.get(alias.source);
      if (!target) {
        throw usageError(
          `${at(alias.range?.[0])}: no anchor &${alias.source} comes before this alias. ` +
            'If it is a value that starts with "*", put quotes around it.',
        );
      }
      targets.set(alias, target);
    },
  });

  const refusal = (excess: string) =>
    usageError(`${file}: ${targets.size > 0 ? "with its aliases written out, " : ""}it ${excess}`);
  let entries = 0;
  let bytes = 0;
  const expand = (given: unknown, depth: number): unknown => {
    const node = isAlias(given) ? targets.get(given) : given;
    if (isScalar(node)) {
      bytes += Buffer.byteLength(node.source ?? "");
      if (bytes > inputLimits.documentBytes)
        throw refusal(`is over the limit of ${formatSize(inputLimits.documentBytes)}.`);
    } else if (isPair(node)) {
      node.key = expand(node.key, depth);
      node.value = expand(node.value, depth);
    } else if (isCollection(node)) {
      // This also ends a value that contains itself.
      if (depth >= inputLimits.documentDepth) throw refusal(TOO_DEEP);
      entries += node.items.length;
      if (entries > inputLimits.documentEntries) throw refusal(TOO_MANY_ENTRIES);
      node.items = node.items.map((item) => expand(item, depth + 1));
    }
    return node;
  };
  expand(document.contents, 0);
}
