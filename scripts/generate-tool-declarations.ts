// VS Code reads language model tools from package.json, and the engine defines them. Run this after changing one.
import { writeFileSync } from "node:fs";
import path from "node:path";
import { getToolDeclarations } from "../engine/api/editor/tool-jobs.js";
import manifest from "../package.json";
import { ROOT } from "./support/project.js";

const contributes = { ...manifest.contributes, languageModelTools: getToolDeclarations() };
writeFileSync(path.join(ROOT, "package.json"), `${JSON.stringify({ ...manifest, contributes }, null, 2)}\n`);
