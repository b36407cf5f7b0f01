// Each is one stroked path on a grid of 24, like the pages' own.
const PATHS: Record<string, string> = {
  http: "M12 3a9 9 0 1 0 .01 0M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18",
  files: "M3 5h6l2 3h10v11H3z",
  sql: "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  dataset: "M4 6c0-4 16-4 16 0s-16 4-16 0v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0",
  supply: "M4 11l8-7 8 7v9h-5v-6H9v6H4z",
  container: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  select: "M3 12h6l6-6h6M9 12l6 6h6M18 3l3 3-3 3M18 15l3 3-3 3",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  keep: "M4 6l2 2 3-4M4 16l2 2 3-4M13 7h7M13 17h7",
  remove: "M4 5l4 4M8 5L4 9M4 15l4 4M8 15l-4 4M13 7h7M13 17h7",
  rename: "M4 20l1-5L16 4l4 4L9 19zM13 7l4 4",
  name: "M3 4h8l10 10-7 7L3 11zM7.5 8v.01",
  convert: "M4 8h15M15 4l4 4-4 4M20 16H5M9 12l-4 4 4 4",
  compute: "M18 5H6l7 7-7 7h12",
  "parse-json": "M9 4C4 4 9 12 4 12c5 0 0 8 5 8M15 4c5 0 0 8 5 8-5 0 0 8-5 8",
  flatten: "M4 19h16M12 4v11M8 11l4 4 4-4",
  explode: "M3 12h18M9 12V5h12M9 12v7h12",
  mask: "M3 12c4-8 14-8 18 0-4 8-14 8-18 0M4 20L20 4",
  lookup: "M10.5 4a6.5 6.5 0 1 0 .01 0M15.5 15.5L21 21",
  deduplicate: "M9 9h11v11H9zM5 15H4V4h11v1",
  reproject: "M3 6l6-2 6 2 6-2v14l-6 2-6-2-6 2zM9 4v14M15 6v14",
  validate: "M12 3l8 3c0 8-3 12-8 15-5-3-8-7-8-15zM9 11l2 3 4-5",
  python: "M4 6l6 6-6 6M12 18h8",
  fragment: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5",
  table: "M3 5h18v14H3zM3 10h18M3 14.5h18M9 5v14",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  ontology: "M6 6h12v12H6zM10 10h4v4h-4zM9 3v3M15 3v3M9 18v3M15 18v3M3 9h3M3 15h3M18 9h3M18 15h3",
  input: "M3 12h13M11 7l5 5-5 5M20 4v16",
  undo: "M8 4L3 9l5 5M3 9h11c8 0 8 11 0 11h-4",
  redo: "M16 4l5 5-5 5M21 9H10C2 9 2 20 10 20h4",
  layout: "M2 9h6v6H2zM16 3h6v6h-6zM16 15h6v6h-6zM8 12h4M16 6h-4v12h4",
  panels: "M3 5h18v14H3zM8 5v14M16 5v14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  play: "M7 4l13 8-13 8z",
  stop: "M6 6h12v12H6z",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  more: "M5 11a1 1 0 1 0 .01 0M12 11a1 1 0 1 0 .01 0M19 11a1 1 0 1 0 .01 0",
  up: "M6 15l6-6 6 6",
  down: "M6 9l6 6 6-6",
  again: "M20 4v5h-5M20 9A8.5 8.5 0 1 0 20.5 14",
  bad: "M12 3a9 9 0 1 0 .01 0M12 7.5v5M12 16v.01",
  good: "M12 3a9 9 0 1 0 .01 0M8 12l3 3 5-6",
};

export function Icon({ name }: { name: string }) {
  return (
    <svg className="icon" viewBox="0 0 24 24" aria-hidden>
      <path d={Object.hasOwn(PATHS, name) ? PATHS[name] : PATHS.bad} />
    </svg>
  );
}

type ToolProps = { icon: string; label: string } & React.ButtonHTMLAttributes<HTMLButtonElement>;

/** A button that is only an icon. */
export function Tool({ icon, label, ...others }: ToolProps) {
  return (
    <button type="button" className="tool" aria-label={label} title={label} {...others}>
      <Icon name={icon} />
    </button>
  );
}
