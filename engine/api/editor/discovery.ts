// Activation loads this module. It is separate from common.ts because it imports Node.
export { findProjectDirectories, LOCKFILE_GLOB, MANIFEST_GLOB, SOURCE_GLOB } from "../../project/discovery.js";
