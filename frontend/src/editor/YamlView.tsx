import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorState } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { standardKeymap } from "@codemirror/commands";
import { tags } from "@lezer/highlight";
import { useEffect, useRef } from "react";
import { meta } from "./server";
import { typeText } from "./state/editing";
import { state, useStore } from "./state/store";

const COLOURS = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--accent-strong)", fontWeight: "600" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  { tag: tags.string, color: "var(--good)" },
]);

/** It has no history of its own: the editor's undo covers it. */
export default function YamlView() {
  const holder = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const drawing = useStore((all) => all.drawing);
  const editing = useStore((all) => all.editing);
  const shown = useRef(drawing);

  useEffect(() => {
    const extensions = [
      lineNumbers(),
      highlightActiveLine(),
      keymap.of(standardKeymap),
      yaml(),
      syntaxHighlighting(COLOURS),
      EditorState.tabSize.of(2),
      EditorView.cspNonce.of(meta("csp-nonce")),
      EditorView.contentAttributes.of({ "aria-label": "YAML", tabindex: "0" }),
      EditorView.updateListener.of(({ docChanged, state: now, transactions }) => {
        if (docChanged && !transactions.some((own) => own.isUserEvent("drawn"))) typeText(now.doc.toString());
      }),
    ];
    view.current = new EditorView({ doc: state.drawing.text, parent: holder.current!, extensions });
    return () => view.current?.destroy();
  }, []);

  useEffect(() => {
    // What has been typed since, or could not be sent, must stay.
    if (editing || drawing === shown.current) return;
    shown.current = drawing;
    const [old, text] = [view.current!.state.doc.toString(), drawing.text];
    if (text === old) return;
    // Only what differs, so that the cursor and the scroll stay.
    let [from, to, end] = [0, old.length, text.length];
    while (from < Math.min(to, end) && old[from] === text[from]) from++;
    while (Math.min(to, end) > from && old[to - 1] === text[end - 1]) [to, end] = [to - 1, end - 1];
    view.current!.dispatch({ changes: { from, to, insert: text.slice(from, end) }, userEvent: "drawn" });
  }, [drawing, editing]);

  return <div className="canvas yaml" ref={holder} />;
}
