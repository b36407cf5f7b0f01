/** Enough of SPARQL to colour it and complete its words. */

import type { CompletionSource } from "@codemirror/autocomplete";
import { StreamLanguage } from "@codemirror/language";
import type { Extension } from "@codemirror/state";

const KEYWORDS =
  `SELECT ASK CONSTRUCT DESCRIBE PREFIX BASE WHERE DISTINCT AS OPTIONAL UNION MINUS FILTER BIND VALUES
  EXISTS NOT IN GROUP ORDER BY HAVING ASC DESC LIMIT OFFSET COUNT SUM MIN MAX AVG SAMPLE GROUP_CONCAT STR LANG DATATYPE
  BOUND IF COALESCE CONTAINS STRSTARTS STRENDS REGEX REPLACE LCASE UCASE CONCAT`.split(/\s+/);
const TOKENS: [RegExp, string | null][] = [
  [/^#.*/, "comment"],
  [/^<[^<>\s]*>/, "url"],
  [/^("(\\.|[^"\\])*"?|'(\\.|[^'\\])*'?)/, "string"],
  [/^[?$]\w+/, "variableName"],
  [/^[\w-]*:[\w-]*/, "typeName"],
  [/^\d+(\.\d+)?/, "number"],
  [new RegExp(`^(a|${KEYWORDS.join("|")})\\b`, "i"), "keyword"],
  [/^(\w+|[^])/, null],
];

const language = StreamLanguage.define({
  token: (stream) => TOKENS.find(([pattern]) => stream.match(pattern))![1],
  languageData: { commentTokens: { line: "#" } },
});

export function sparql(terms: string[]): Extension {
  const autocomplete: CompletionSource = (context) => {
    const word = context.matchBefore(/[?\w:]*/)!;
    if (word.text.length < 2 && !context.explicit) return null;
    const variables = new Set(context.state.doc.toString().match(/\?\w+/g));
    variables.delete(word.text);
    const options = [
      ...KEYWORDS.map((label) => ({ label, type: "keyword" })),
      ...terms.map((label) => ({ label, type: "property" })),
      ...[...variables].map((label) => ({ label, type: "variable" })),
    ];
    return { from: word.from, options };
  };
  return [language, language.data.of({ autocomplete })];
}
