import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import { createNodeResolver, importX } from "eslint-plugin-import-x";
import typescript from "typescript-eslint";

const SOURCE = ["engine/**/*.ts", "extension/**/*.ts", "webview/**/*.{ts,tsx}"];

/** A layer imports only from those before it. */
const LAYERS = [
  "system",
  "python",
  "project",
  "environments",
  "release-api",
  "workspace",
  "test-runs",
  "packs",
  "scan",
  "rules",
  "agent",
  "contracts",
  "trial",
  "api",
  "cli",
];

const NO_EDITOR_IMPORTS = {
  regex: "^vscode($|-)|^(\\.\\./)+(extension|webview)/",
  message: "The engine must not import the editor.",
};

const layerRules = LAYERS.map((layer, index) => ({
  files: [`engine/${layer}/**/*.ts`],
  rules: {
    "no-restricted-imports": [
      "error",
      {
        patterns: [
          NO_EDITOR_IMPORTS,
          ...LAYERS.slice(index + 1).map((higherLayer) => ({
            regex: `^(\\.\\./)+${higherLayer}/`,
            message: `${layer}/ is below ${higherLayer}/ and cannot import it.`,
          })),
        ],
      },
    ],
  },
}));

/** Unlike `no-restricted-imports`, these rules resolve each specifier and also check dynamic imports. */
const importRules = {
  files: SOURCE,
  plugins: { "import-x": importX },
  settings: {
    // Without these, the plugin silently skips TypeScript files and the `.js` specifiers that name them.
    "import-x/extensions": [".ts", ".tsx"],
    "import-x/resolver-next": [createNodeResolver({ extensionAlias: { ".js": [".ts", ".tsx", ".js"] } })],
  },
  rules: {
    "import-x/no-cycle": ["error", { ignoreExternal: true }],
    "import-x/no-restricted-paths": [
      "error",
      {
        basePath: import.meta.dirname,
        zones: [
          {
            target: ["engine/cli", "extension", "webview"],
            from: "engine",
            except: ["./api", "./cli"],
            message: "A front end imports the engine only through engine/api/.",
          },
          { target: ["extension", "webview"], from: "engine/cli" },
        ],
      },
    ],
  },
};

export default defineConfig(
  { ignores: ["dist", ".cache", ".vscode-test"] },
  js.configs.recommended,
  typescript.configs.recommended,
  { rules: { "no-undef": "off", eqeqeq: "error" } },
  {
    files: SOURCE,
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-non-null-assertion": "error",
      "max-lines": ["error", { max: 400 }],
    },
  },
  layerRules,
  importRules,
);
