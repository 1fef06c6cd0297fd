import { build } from "esbuild";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";

/** Files that the engine reads at run time, by their name under dist/assets. */
const ASSETS = {
  "web-tree-sitter.wasm": "node_modules/web-tree-sitter/web-tree-sitter.wasm",
  "tree-sitter-python.wasm": "node_modules/tree-sitter-python/tree-sitter-python.wasm",
  probe: "engine/test-runs/probe",
  packs: "engine/packs/data",
};

/** Modules that the extension imports dynamically, by their name under dist. Activation does not load them. */
const LAZY_BUNDLES = { engine: "engine/api/editor/host.ts", "panel-protocol": "webview/protocol.ts" };

const lazyBundlesPlugin = {
  name: "lazy-bundles",
  setup({ onResolve }) {
    for (const [name, source] of Object.entries(LAZY_BUNDLES)) {
      onResolve({ filter: new RegExp(source.replace(/\.ts$/, "\\.js$")) }, () => ({
        path: `./${name}.js`,
        external: true,
      }));
    }
  },
};

const debug = process.argv.includes("--debug");
const common = {
  bundle: true,
  metafile: true,
  sourcemap: debug,
  minifySyntax: !debug,
  minifyWhitespace: !debug,
  logLevel: "warning",
};
// The editor loads these bundles with its own Node, which is older than the command line requires.
const node = { ...common, platform: "node", target: "node22" };

process.chdir(path.join(import.meta.dirname, ".."));
rmSync("dist", { recursive: true, force: true });
mkdirSync("dist/assets", { recursive: true });
for (const [name, source] of Object.entries(ASSETS)) {
  cpSync(source, path.join("dist/assets", name), { recursive: true, filter: (file) => !file.endsWith("__pycache__") });
}

const results = await Promise.all([
  // Split into chunks, so that a command or a job of the editor loads only the code it needs, and the .vsix has the engine once.
  build({
    ...node,
    entryPoints: {
      action: "engine/cli/github-action.ts",
      cli: "engine/cli/start.ts",
      ...LAZY_BUNDLES,
      "assets/parser-thread": "engine/python/syntax/parser-thread-main.ts",
      server: "extension/server/main.ts",
      "chunks/terminal": "extension/worker/terminal.ts",
      worker: "extension/worker/main.ts",
    },
    outdir: "dist",
    chunkNames: "chunks/[name]-[hash]",
    splitting: true,
    format: "esm",
    // write-file-atomic mixes it into the names of its temporary files.
    define: { __filename: '"uptrial"' },
    banner: {
      js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);',
    },
  }),
  build({
    ...node,
    entryPoints: ["extension/main.ts"],
    outfile: "dist/extension.cjs",
    format: "cjs",
    external: ["vscode"],
    plugins: [lazyBundlesPlugin],
  }),
  build({
    ...common,
    entryPoints: ["webview/main.tsx", "webview/styles/panel.css"],
    outdir: "dist/webview",
    entryNames: "panel",
    target: "chrome130",
    loader: { ".ttf": "file" },
  }),
]);

writeFileSync("dist/licenses.txt", formatLicenses(results.flatMap(({ metafile }) => Object.keys(metafile.inputs))));

/** The bundled packages' licenses, which must be distributed with their code. */
function formatLicenses(inputs) {
  const directories = [...inputs, ...Object.values(ASSETS)].flatMap(
    (file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? [],
  );
  const notices = [...new Set(directories)].sort().map((directory) => {
    const { name, license } = JSON.parse(readFileSync(path.join(directory, "package.json"), "utf8"));
    const files = readdirSync(directory).filter((file) => /^licen[cs]e/i.test(file));
    return [`${name} (${license})`, ...files.map((file) => readFileSync(path.join(directory, file), "utf8"))].join(
      "\n\n",
    );
  });
  return [...new Set(notices)].join(`\n${"-".repeat(80)}\n`);
}
