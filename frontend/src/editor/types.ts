// What the server sends and takes. /openapi.json describes each.

export type Tree = string | null | Tree[] | { [name: string]: Tree };
export type Settings = Record<string, Tree>;
export type Point = [number, number];

export interface Shape {
  control:
    "text" | "code" | "number" | "flag" | "choice" | "list" | "map" | "group" | "variants" | "short" | "any";
  choices?: string[];
  item?: Shape | null;
  settings?: Setting[];
  variants?: Record<string, Setting[]>;
  /** Whether a short one hides its other settings even when they are set. */
  folded?: boolean;
}

export interface Setting {
  name: string;
  shape: Shape;
  help?: string;
  required?: boolean;
  default?: Tree;
  usual?: boolean;
  headings?: string[];
}

export interface StageType {
  type: string;
  group: "origin" | "stage" | "destination";
  title: string;
  about: string;
  settings: Setting[];
  start: Settings;
}

export interface Mistake {
  stage: string;
  setting: string;
  message: string;
  file: string;
  line: number | null;
  is_loose: boolean;
}

export interface Parameter {
  name: string;
  default: Tree;
  description: string;
}

export interface Port {
  name: string;
  lanes: string[];
  is_output: boolean;
}

export interface Box {
  name: string;
  type: string;
  settings: Settings;
  ports: Port[];
  position: Point | null;
  parameters: Parameter[];
}

export interface Link {
  source: string;
  lane: string;
  target: string;
}

export interface Drawing {
  text: string;
  mistakes: Mistake[];
  is_yaml: boolean;
  settings: Settings;
  parameters: Parameter[];
  stages: Box[];
  links: Link[];
  wiring: Record<string, string[]>;
  fragments: string[];
  uses: Use[];
}

export type Edit =
  | {
      do: "add";
      stage: string;
      type: string;
      settings: Settings;
      source?: string;
      lane?: string;
      targets?: string[];
    }
  | { do: "remove"; stage: string }
  | { do: "rename"; stage: string; to: string }
  | ({ do: "connect" | "disconnect" } & Link)
  | { do: "set"; stage: string; setting: string; value: Tree }
  | { do: "move"; positions: Record<string, Point> };

export interface Saved {
  text: string;
  revision: string;
  built_in: boolean;
}

export interface Use {
  kind: string;
  name: string;
  within: string;
  stage: string;
}

export interface Counts {
  rows_in: number;
  rows_out: number;
  written: number;
  trashed: number;
  rejected: number;
}

export interface RecordId {
  origin: string;
  arrival: number;
  line: number;
}

export interface Column {
  before: string | null;
  after: string | null;
  was: string | null;
  type: string | null;
}

export interface Row {
  record: RecordId;
  file: string;
  fate: "passed" | "written" | "deleted" | "trashed" | "rejected" | "waiting";
  detail: string;
  before: (string | null)[] | null;
  after: (string | null)[] | null;
}

export interface Changes {
  stage: string;
  columns: Column[];
  rows: Row[];
  issues: string[];
}

export interface Preview {
  wanting: string[];
  unsampled: string[];
  analysts: string[];
  sampled_at: string | null;
  counts: Record<string, Counts>;
  lanes: Record<string, number>;
  mistakes: Mistake[];
  changes: Changes | null;
  journey: { file: string; original: string | null; steps: Changes[] } | null;
}

export interface Run {
  id: number | null;
  status: "running" | "waiting" | "done" | "stopped" | "failed";
  started_at: string;
  seconds: number;
  error: string;
  total: Counts;
  stages: Record<string, Counts>;
  lanes: Record<string, number>;
  rates: Record<string, number>;
  samples: Point[];
  job: { status: "due" | "running" | "done" | "failed" | "stopped"; message: string } | null;
}

export interface Props {
  kind: "flows" | "fragments";
  name: string;
  saved: Saved;
  drawing: Drawing;
  palette: StageType[];
  choices: Record<string, string[]>;
  parameters: Record<string, string>;
  uses: Use[];
  has_run: boolean;
}
