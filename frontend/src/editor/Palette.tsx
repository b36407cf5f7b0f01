import { useState } from "react";
import { addStage } from "./canvas/adding";
import { DRAGGED } from "./canvas/Canvas";
import { Icon } from "./Icon";
import { props, useStore } from "./state/store";
import type { StageType } from "./types";

export const GROUPS = { origin: "Origins", stage: "Stages", destination: "Destinations" };

/** Those whose name starts with the words come first. */
function matching(search: string) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const holds = (text: string) => words.every((word) => text.toLowerCase().includes(word));
  const rank = ({ title, type }: StageType) =>
    type === words.join("-") ? 0 : title.toLowerCase().startsWith(words.join(" ")) ? 1 : holds(title) ? 2 : 3;
  const found = props.palette.filter((kind) =>
    holds(`${kind.title} ${kind.type} ${kind.about} ${kind.group}`),
  );
  return found.toSorted((one, other) => rank(one) - rank(other));
}

export function Palette() {
  const [search, setSearch] = useState("");
  const canAdd = useStore((state) => state.drawing.is_yaml);
  const found = matching(search);
  const groups = search.trim()
    ? [{ title: found.length ? "Enter adds the first" : "Nothing fits", kinds: found }]
    : Object.entries(GROUPS).map(([group, title]) => ({
        title,
        kinds: found.filter((kind) => kind.group === group),
      }));

  function add(kind: StageType) {
    setSearch("");
    if (canAdd) void addStage(kind);
  }

  return (
    <section className="palette" aria-label="Palette">
      <input
        id="palette-search"
        type="search"
        aria-label="Search the palette"
        aria-keyshortcuts="/"
        placeholder="Search stages"
        autoComplete="off"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && search.trim() && found[0] && add(found[0])}
      />
      <div className="palette-list">
        {groups.map(({ title, kinds }) => (
          <div key={title} role="group" aria-label={title}>
            <p aria-hidden>{title}</p>
            {kinds.map((kind) => (
              <button
                key={kind.type}
                className={`is-${kind.group}`}
                title={kind.about}
                aria-disabled={!canAdd}
                draggable
                onDragStart={(event) => event.dataTransfer.setData(DRAGGED, kind.type)}
                onClick={() => add(kind)}
              >
                <span className="glyph">
                  <Icon name={kind.type} />
                </span>
                {kind.title}
              </button>
            ))}
          </div>
        ))}
      </div>
    </section>
  );
}
