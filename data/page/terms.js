// What tpa's own terms mean, and their colours.

const PATH_CLASSES = new Map([
  ["gpu_compute", { color: "#0072b2", meaning: "Kernels that the rest had to wait for" }],
  ["gpu_communication", { color: "#d55e00", meaning: "Collectives, with any wait for other ranks" }],
  ["gpu_memory", { color: "#ddcc77", meaning: "Copies and memsets" }],
  ["host", { color: "#d81b60", meaning: "The CPU ran ops or Python before it launched the next work" }],
  ["data_loading", { color: "#7b3294", meaning: "The CPU waited for the next batch" }],
  ["launch_delay", { color: "#f4a6c0", meaning: "From a launch call to the start of its kernel" }],
  ["kernel_gap", { color: "#77aadd", meaning: "Between kernels that were already queued" }],
  [
    "sync_delay",
    { color: "#44bb99", meaning: "From the end of GPU work until the call that waited returned" },
  ],
  [
    "unexplained_wait",
    { color: "#98a2b3", meaning: "Launched work waited, and the trace does not say for what" },
  ],
  ["profiler", { color: "#5b6472", meaning: "The profiler's own overhead" }],
  ["start_up", { color: "#cc79a7", meaning: "The driver loaded or compiled kernels" }],
]);

/** In the order of the table step_budget. */
export const BUDGET_PARTS = new Map([
  ["ideal", { color: "#0072b2", meaning: "The modelled work at the datasheet's peaks" }],
  ["above_ideal", { color: "#56b4e9", meaning: "What those kernels take beyond that" }],
  ["unmodelled", { color: "#bbccee", meaning: "Kernels whose work is not known" }],
  ["recomputation", { color: "#44bb99", meaning: "Forward work that runs again" }],
  ["exposed_communication", { color: "#d55e00", meaning: "With no compute beside it" }],
  ["exposed_copies", { color: "#ddcc77", meaning: "With no kernel beside them" }],
  ["data_loading", { color: "#7b3294", meaning: "Idle: waiting for the next batch" }],
  ["between_steps", { color: "#997700", meaning: "Idle: the engine's work between steps" }],
  ["host", { color: "#d81b60", meaning: "Idle: the host had not launched yet" }],
  ["kernel_gaps", { color: "#f4a6c0", meaning: "Idle: between queued kernels" }],
  ["profiler", { color: "#5b6472", meaning: "Idle: the profiler's own overhead" }],
  ["start_up", { color: "#cc79a7", meaning: "Idle: the driver loads or compiles kernels" }],
  ["other_wait", { color: "#98a2b3", meaning: "Idle: launched work waited for something else" }],
]);

/** @param {string} name */
export function budgetPartColor(name) {
  return BUDGET_PARTS.get(name)?.color ?? "#98a2b3";
}

/** @param {string} name */
export function pathClassColor(name) {
  return PATH_CLASSES.get(name)?.color ?? "#98a2b3";
}

/** The meaning of a value in the column `key`, where it is one of tpa's own terms.
 * @param {string} key
 * @param {string} value */
export function explainTerm(key, value) {
  if (key === "class" || key === "cause") return PATH_CLASSES.get(value)?.meaning;
  return key === "part" ? BUDGET_PARTS.get(value)?.meaning : undefined;
}

/** By the status of a step. */
export const STATUS_COLORS = new Map([
  ["steady", "#77aadd"],
  ["cold", "#aa4499"],
  ["slow", "#a50f15"],
]);
