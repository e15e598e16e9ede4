// The request and reply types of the engine API. The Go package api defines the same types.

/** A scenario's YAML and the attached files that it may reference, in base64. */
export interface Source {
  name: string;
  yaml: string;
  files?: Record<string, string>;
}

/** The submitted inputs of each multi-run analysis. */
export type Answers = Partial<Record<"map" | "plan" | "advise" | "fit", Record<string, string>>>;

/** The state that a link encodes. A backward-incompatible change requires a new VERSION in link.js. */
export interface State extends Source, Answers {
  view?: string;
  panel?: string;
  /** The name of the strategy selected in the player. */
  strategy?: string;
}

/** An uploaded file, with `data` in base64. */
interface Upload {
  name: string;
  data: string;
}

export interface Calls extends Record<keyof Answers, { request: Source & { answers: Record<string, string> }; reply: Rendered & { offers?: Offer[] } }> {
  catalogue: { request: {}; reply: Catalogue };
  edit: { request: Source & { edits?: Edit[] }; reply: { yaml: string; form?: Form; problem?: Problem; used_files?: string[] } };
  open: { request: Upload; reply: { yaml: string } };
  inspect: { request: Upload; reply: Contents };
  migrate: { request: Source & { format: number }; reply: { yaml: string } };
  export: { request: Source; reply: { yaml: string } };
  compare: { request: Source & { strategies?: string[]; bare?: boolean }; reply: Comparison };
}

/** The result of inspecting an attached file. */
export interface Contents {
  strategies: string[];
  measurements?: boolean;
}

/** An action that an analysis suggests: edits to the scenario, or a new scenario. */
export interface Offer {
  label: string;
  edits?: Edit[];
  scenario?: Source;
}

/** One line of a streamed response. The last contains reply, problem or required_files. */
export interface Message {
  progress?: number;
  partial?: any;
  reply?: any;
  /** The withheld files with which to repeat the request. */
  required_files?: string[];
  problem?: Problem;
}

/** Sends the JSON `body` to the API method `name`, and calls `onLine` for each response line. */
export type Transport = (name: string, body: string, signal: AbortSignal, onLine: (line: string) => void) => Promise<void>;

export interface Problem {
  message: string;
  line?: number;
  /** The engine was unreachable, so the scenario may be valid. */
  unreachable?: boolean;
}

export interface Edit {
  action: "set" | "switch" | "add" | "remove" | "rename";
  key: string;
  value?: string;
}

export interface Catalogue {
  scenarios: (Source & { topic: string })[];
  strategies: { name: string; help: string; library?: string }[];
  max_bytes: number;
}

/** The form model. The Go package form documents its fields. */
export interface Form {
  sliders: Control[];
  sections: Control[];
  strategies: Control[];
  diagram: Box[];
  axes: Axis[];
  notes?: string[];
  warnings?: string[];
}

export interface Control {
  key: string;
  kind: "value" | "selector" | "block" | "collection" | "absent";
  label: string;
  help?: string;
  value?: string;
  written?: string;
  choices?: string[];
  suggestions?: string[];
  stops?: string[];
  variants?: string[];
  variant?: string;
  children?: Control[];
  removable?: boolean;
  renamable?: boolean;
  asks_for?: string;
  too_long?: boolean;
}

export interface Box {
  key: string;
  label: string;
  detail: string;
  replicas: number;
  incident: boolean;
  depth: number;
  calls: string[];
}

export type Axis = Record<"key" | "label" | "section" | "values" | "range", string>;

/** A report's HTML, without the ECharts script. */
export interface Rendered {
  page: string;
}

export interface Comparison extends Rendered {
  runs: number;
  of_runs: number;
  /** True while `runs` is less than `of_runs`. */
  partial?: boolean;
  outcomes: Outcome[];
}

export interface Outcome {
  name: string;
  verdict: string;
  /** The mean of each defined metric, keyed by metric path. */
  metrics: Record<string, MetricValue>;
  /** The peak_simultaneous metric of the typical run. */
  peak: number;
  /** The formatted fraction of runs whose peak equals `peak`. */
  at_peak: string;
  replay: Replay;
}

export interface MetricValue {
  value: number;
  text: string;
}

export interface Replay {
  /** The time at which continuous traffic stops; otherwise 0. */
  stop_ms: number;
  window: string;
  /** The number of clients, if each has one request at a time; otherwise 0. */
  of: number;
  fallback: string;
  /** The start time of each timed change. */
  changes_ms: number[];
  services: ReplayService[];
  timeline: Timeline;
  lanes?: Lane[];
}

export interface ReplayService {
  /** The worker count per replica; 0 if unlimited. */
  workers: number;
  /** The initial replica count. */
  replicas: number;
  incidents: Incident[];
}

/** An incident that affects the first `replicas` replicas, at intervals of `stagger_ms`. */
export type Incident = Record<"from_ms" | "to_ms" | "recovered_ms" | "replicas" | "stagger_ms", number>;

type Series = "requests" | "first" | "retries" | "succeeded" | "failed" | "timed_out" | "refused" | "errors" | "duplicates" | "simultaneous" | "waiting";

/** The fields of sim.Timeline that the player reads. */
export interface Timeline extends Record<Series, number[]> {
  step_ms: number;
  services: ServiceTimeline[];
}

export interface ServiceTimeline extends Record<"arrived" | "useful" | "wasted" | "queue" | "busy", number[]> {
  name: string;
  capacity?: number[];
  crashes?: number[];
  down?: number[];
  replicas?: ReplicaTimeline[];
}

/** The time series of `count` replicas, starting at index `first`. */
export interface ReplicaTimeline extends Record<"arrived" | "up" | "ejected" | "down", number[]> {
  first: number;
  count: number;
}

/** The fields of sim.Lane that the player reads. */
export interface Lane {
  attempts: { sent_ms: number; outcome: string; ended_ms?: number; retry?: boolean; together?: number }[];
  gave_up?: { at_ms: number }[];
}
