import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionSource,
} from "@codemirror/autocomplete";
import { SQLDialect, sql } from "@codemirror/lang-sql";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { Compartment, EditorState, Prec, type Extension } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";
import { quoted, type Language, type Schema } from "./schema";
import { sparql } from "./sparql";

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--info)", fontWeight: "600" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null, tags.variableName], color: "var(--warn)" },
  { tag: [tags.typeName, tags.url], color: "var(--accent)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

// Only the words that a SELECT has use for, so that they do not crowd out the names.
const dialect = SQLDialect.define({
  keywords:
    "select distinct from where group by having qualify order asc desc nulls limit offset with as join left right " +
    "full cross on using union intersect except all and or not in is like ilike between exists case when then else " +
    "end cast try_cast over partition filter exclude describe summarize count sum avg min max median round coalesce " +
    "lower upper length date_trunc strftime string_agg unnest",
  types: "varchar bigint integer double decimal boolean date time timestamp interval json",
});

// Left to itself, Chromium would copy the old text's colour into a style attribute, which the CSP forbids.
const typingOverSelection = EditorView.domEventHandlers({
  beforeinput(event, view) {
    const range = getSelection()?.getRangeAt(0);
    if (event.inputType !== "insertText" || !event.data || !range || range.collapsed) return false;
    const anchor = view.posAtDOM(range.startContainer, range.startOffset);
    const head = view.posAtDOM(range.endContainer, range.endOffset);
    // Only the lines in sight are in the page, so the editor's own selection is the truer one.
    if (view.state.selection.main.empty) view.dispatch({ selection: { anchor, head } });
    view.dispatch(view.state.replaceSelection(event.data), { userEvent: "input.type" });
    return true;
  },
});

/** CodeMirror offers a column only after its table's name and a dot, which few people type. */
function columnsOfNamedTables(schema: Schema): CompletionSource {
  return (context) => {
    const word = context.matchBefore(/[\w.'"]*/)!;
    if (/[.'"]|^\d/.test(word.text) || !(word.text || context.explicit)) return null;
    const words = new Set(
      context.state.doc
        .toString()
        .toLowerCase()
        .match(/[\w.]+/g),
    );
    const options = Object.entries(schema)
      .filter(([table]) => words.has(table.toLowerCase()))
      .flatMap(([, columns]) => Object.entries(columns))
      .map(([label, kind]): Completion => ({
        label,
        apply: quoted(label),
        detail: kind.toLowerCase(),
        type: "property",
        boost: 10,
      }));
    return { from: word.from, options, validFor: /^\w*$/ };
  };
}

function support(language: Language, schema: Schema): Extension {
  if (language === "sparql") return sparql(Object.values(schema).flatMap(Object.keys));
  const tables = Object.fromEntries(Object.entries(schema).map(([name, own]) => [name, Object.keys(own)]));
  const autocomplete = columnsOfNamedTables(schema);
  return [
    sql({ dialect, schema: tables, upperCaseKeywords: true }),
    EditorState.languageData.of(() => [{ autocomplete }]),
  ];
}

/** Takes the place of the text area. */
export function makeEditor(area: HTMLTextAreaElement, language: Language, run: () => void) {
  const label = area.labels[0];
  const names = new Compartment();
  const view = new EditorView({
    doc: area.value,
    extensions: [
      Prec.highest(
        keymap.of([
          { key: "Mod-Enter", run: () => (run(), true) },
          { key: "Tab", run: acceptCompletion },
        ]),
      ),
      basicSetup,
      autocompletion({ icons: false }),
      typingOverSelection,
      syntaxHighlighting(colours),
      names.of(support(language, {})),
      EditorView.lineWrapping,
      EditorView.cspNonce.of(
        document.querySelector<HTMLMetaElement>('meta[name="csp-nonce"]')?.content ?? "",
      ),
      EditorView.contentAttributes.of({
        "aria-label": label.textContent!,
        "aria-describedby": "query-hint",
        tabindex: "0",
      }),
    ],
  });
  label.remove();
  area.replaceWith(view.dom);
  return {
    text: () => view.state.doc.toString(),
    replace: (insert: string) => view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert } }),
    complete: (schema: Schema) => view.dispatch({ effects: names.reconfigure(support(language, schema)) }),
    insert(text: string) {
      // A whole query takes the place of the last, which Undo brings back.
      if (text.startsWith("SELECT "))
        view.dispatch({ selection: { anchor: 0, head: view.state.doc.length } });
      view.dispatch(view.state.replaceSelection(text));
      view.focus();
    },
  };
}
