import path from "node:path";
import { parse as parseYaml } from "yaml";
import * as z from "zod";
import { ProjectDirectory } from "../../project/manifest.js";
import { parseSpecifier } from "../../project/requirements/requirement.js";
import { isVersion } from "../../project/requirements/versions.js";
import { readToml } from "../../project/syntax/toml.js";

/** A formatter or an import sorter that the project configures. */
export interface StyleTool {
  name: "ruff" | "black" | "isort";
  role: "sorter" | "formatter";
  /** The arguments that precede the file name. The tool reads standard input and writes standard output. */
  args: string[];
  /** The directory of its configuration, relative to the repository root. */
  directory: string;
  /** The version specifier from its pre-commit hook or its `required-version`. */
  specifier?: string;
  /** Set if the configuration may be for a linter only, so that the tool need not be able to format. */
  isOptional?: boolean;
}

interface Hook {
  id: string;
  args: string[];
  specifier?: string;
}

const hookSchema = z.object({ id: z.string(), args: z.array(z.string()).default([]) });
const preCommitSchema = z.object({
  repos: z.array(z.object({ rev: z.string().default(""), hooks: z.array(hookSchema).default([]) })),
});
const selectorsSchema = z.array(z.string()).default([]);
const lintSchema = z.object({ select: selectorsSchema, "extend-select": selectorsSchema, ignore: selectorsSchema });
const versionSchema = z.object({ "required-version": z.coerce.string().optional() });
const ruffSchema = lintSchema.extend({
  ...versionSchema.shape,
  lint: lintSchema.optional(),
  format: z.unknown().optional(),
});

/** The hook arguments that affect the style. Others, such as `--check`, would change what the tool prints. */
const STYLE_ARGUMENT_PATTERN =
  /(?<!\S)(?:(?:-l|-t|--line-length|--target-version|--profile|--config|--settings-path)[= ]?[\w./]\S*|-S|-C|--skip-string-normalization|--skip-magic-trailing-comma|--preview|--force-single-line-imports)(?!\S)/g;
const OTHER_FORMATTER_PATTERN = /^(?:yapf|autopep8|blue|pyink)$/;

/**
 * Returns the import sorter and the formatter, in that order, that apply to the files in `directory` of the repository
 * at `root`. Throws if a configuration file is malformed.
 */
export async function findStyleTools(root: string, directory: string): Promise<StyleTool[]> {
  const segments = directory.split("/").filter((segment) => segment !== "" && segment !== ".");
  const ancestors = [...segments.keys(), segments.length].map(
    (depth) => new ProjectDirectory(root, path.posix.join("", ...segments.slice(0, depth)).replace(/^\.$/, "")),
  );
  const hooks = (await Promise.all(ancestors.map(readHooks))).flat();
  const configuredTools = (await Promise.all(ancestors.toReversed().map(readConfiguredTools))).flat();
  const findHook = (pattern: RegExp): Hook | undefined => hooks.find(({ id }) => pattern.test(id));
  const ruffCheckHook = findHook(/^ruff(?:-check)?$/);
  const hookSelectsImports = /select[= ](?:\S*,)?I(?:001)?\b/.test(ruffCheckHook?.args.join(" ") ?? "");
  const hookedTools = (
    [
      ["isort", "sorter", findHook(/^isort$/)],
      ["ruff", "sorter", hookSelectsImports ? ruffCheckHook : undefined],
      ["ruff", "formatter", findHook(/^ruff-format$/)],
      ["black", "formatter", findHook(/^black(?:-jupyter)?$/)],
    ] as const
  ).flatMap(([name, role, hook]): StyleTool[] => {
    if (!hook) return [];
    const configuredTool = configuredTools.find((tool) => tool.name === name);
    const options =
      hook.args
        .join(" ")
        .match(STYLE_ARGUMENT_PATTERN)
        ?.flatMap((option) => option.split(" ")) ?? [];
    return [
      createTool(name, role, configuredTool?.directory ?? "", hook.specifier ?? configuredTool?.specifier, options),
    ];
  });
  const tools = [
    ...hookedTools,
    ...configuredTools.map((tool) =>
      tool.name === "ruff" ? { ...tool, specifier: ruffCheckHook?.specifier ?? tool.specifier } : tool,
    ),
  ];
  const formatters = tools.filter(({ role }) => role === "formatter");
  const formatter =
    formatters.find(({ isOptional }) => !isOptional) ?? (findHook(OTHER_FORMATTER_PATTERN) ? undefined : formatters[0]);
  return [tools.find(({ role }) => role === "sorter"), formatter].filter((tool) => tool !== undefined);
}

async function readHooks(directory: ProjectDirectory): Promise<Hook[]> {
  const file = await directory.read(".pre-commit-config.yaml");
  // The failsafe schema keeps `rev: 24.10` a string.
  const { data } = preCommitSchema.safeParse(file && parseYaml(file.text, { schema: "failsafe", logLevel: "error" }));
  return (data?.repos ?? []).flatMap(({ rev, hooks }) => {
    const version = rev.replace(/^v/, "");
    return hooks.map((hook) => ({ ...hook, specifier: isVersion(version) ? `==${version}` : undefined }));
  });
}

async function readConfiguredTools(directory: ProjectDirectory): Promise<StyleTool[]> {
  const pyproject = await readToml(directory, "pyproject.toml");
  const ruffToml = (await readToml(directory, ".ruff.toml")) ?? (await readToml(directory, "ruff.toml"));
  const ruff = ruffToml ? ruffToml.get([], ruffSchema) : pyproject?.get(["tool", "ruff"], ruffSchema);
  const black = pyproject?.get(["tool", "black"], versionSchema);
  const iniFiles = await Promise.all([".isort.cfg", "setup.cfg", "tox.ini"].map((name) => directory.read(name)));
  const tools: StyleTool[] = [];
  if (
    pyproject?.has(["tool", "isort"]) ||
    iniFiles.some((file) => /^\[(?:tool:)?isort\]|^\[settings\]/m.test(file?.text ?? ""))
  )
    tools.push(createTool("isort", "sorter", directory.path));
  if (black) tools.push(createTool("black", "formatter", directory.path, toSpecifier(black["required-version"])));
  if (!ruff) return tools;
  const specifier = toSpecifier(ruff["required-version"]);
  const selectsImports = (key: keyof z.infer<typeof lintSchema>): boolean =>
    [...ruff[key], ...(ruff.lint?.[key] ?? [])].some((selector) => /^(?:I0?0?|I001|ALL)$/.test(selector));
  if ((selectsImports("select") || selectsImports("extend-select")) && !selectsImports("ignore"))
    tools.push(createTool("ruff", "sorter", directory.path, specifier));
  if (ruff.format !== undefined) return [...tools, createTool("ruff", "formatter", directory.path, specifier)];
  if (pyproject?.listKeys(["tool"]).some((name) => OTHER_FORMATTER_PATTERN.test(name))) return tools;
  // The project may only lint with ruff, so its line length applies and its default quotes do not.
  const options = ["--config", "format.quote-style='preserve'"];
  return [...tools, { ...createTool("ruff", "formatter", directory.path, specifier, options), isOptional: true }];
}

/** Converts a `required-version`, which is a specifier, a version or black's major version. */
function toSpecifier(requiredVersion = ""): string | undefined {
  if (/^\d+$/.test(requiredVersion)) return `==${requiredVersion}.*`;
  return parseSpecifier(isVersion(requiredVersion) ? `==${requiredVersion}` : requiredVersion) || undefined;
}

function createTool(
  name: StyleTool["name"],
  role: StyleTool["role"],
  directory: string,
  specifier?: string,
  options: string[] = [],
): StyleTool {
  const ruffCommand = role === "sorter" ? ["check", "--select=I001", "--fix", "--exit-zero"] : ["format"];
  const command = name === "ruff" ? [...ruffCommand, "--no-cache", "--force-exclude"] : [];
  const fileOption = name === "isort" ? "--filename" : "--stdin-filename";
  return { name, role, directory, specifier, args: [...command, "--quiet", ...options, fileOption] };
}
