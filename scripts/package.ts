import path from "node:path";
import manifest from "../package.json";
import { packageExtension } from "./support/editors.js";
import { ROOT } from "./support/project.js";

const fileName = `${manifest.name}-${manifest.version}.vsix`;
await packageExtension(path.join(ROOT, fileName));
console.log(`Made ${fileName}. Install it with:\n  code --install-extension ${fileName}`);
