// Loaded at startup, so it exports only modules that import no other part of the engine.
export { BUILT_IN_BACKENDS } from "../agent/backends/backend-names.js";
export { getSuggestedNames } from "../scan/suggested-names.js";
export { formatCount, formatList, getFirstLine, toPrintableText, truncateText } from "../system/text-format.js";
export { STAGES } from "../trial/events.js";
