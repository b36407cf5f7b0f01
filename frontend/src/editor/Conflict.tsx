import { useEffect, useRef, useState } from "react";
import { ask, messageOf } from "./server";
import { goOnFrom, save } from "./state/editing";
import { path, say, state, update } from "./state/store";
import type { Saved } from "./types";

interface Comparison {
  saved: Saved;
  merged: string | null;
  /** The old line's number, the new one's, and the text. */
  lines: [number | null, number | null, string][];
}

/** Someone else has saved first. Nothing of theirs is replaced until it has been shown. */
export function Conflict({ message }: { message: string }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [theirs, setTheirs] = useState<Comparison>();
  const compare = () =>
    ask<Comparison>("POST", `${path}/compare`, { text: state.drawing.text, base: state.saved.text }).then(
      setTheirs,
      (error) => say(messageOf(error)),
    );
  useEffect(() => {
    dialog.current?.showModal();
    void compare();
  }, []);

  return (
    <dialog
      className="conflict stack"
      ref={dialog}
      aria-labelledby="conflict"
      onClose={() => update({ conflict: "" })}
    >
      <h2 id="conflict">Someone else has changed this</h2>
      <p>
        {message} Saving yours would take out the lines marked − and put in those marked +. Theirs would stay
        under Versions.
      </p>
      <div className="table diff" role="region" aria-label="Lines that differ" tabIndex={0}>
        <table>
          <tbody>
            {theirs?.lines.map(([old, now, text], at) => {
              const Tag = old && !now ? "del" : now && !old ? "ins" : "span";
              return (
                <tr key={at} className={old || now ? Tag : "gap"}>
                  <td>{old}</td>
                  <td>{now}</td>
                  <td>
                    <Tag>{text}</Tag>
                  </td>
                </tr>
              );
            })}
          </tbody>
        </table>
      </div>
      <div className="actions">
        {theirs?.merged && (
          <button className="button primary" onClick={() => goOnFrom(theirs.saved, theirs.merged!)}>
            Merge both
          </button>
        )}
        <button
          className="button"
          disabled={!theirs}
          onClick={() => goOnFrom(theirs!.saved, theirs!.saved.text)}
        >
          Take theirs
        </button>
        <button
          className="button danger"
          disabled={!theirs}
          onClick={async () => (await save(theirs!.saved.revision)) || compare()}
        >
          Save mine over theirs
        </button>
        <button className="button" onClick={() => dialog.current?.close()}>
          Keep editing
        </button>
      </div>
    </dialog>
  );
}
