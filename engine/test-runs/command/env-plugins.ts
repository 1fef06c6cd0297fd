import type { TestLayout } from "./test-discovery.js";
import type { PytestSettings } from "./pytest-settings.js";

const MANIFEST =
  /(?:^|\/)(?:pyproject\.toml|\.?pytest\.toml|setup\.(?:py|cfg)|tox\.ini|Pipfile)$|requirements.*\.(?:txt|in)$/;

/** The plugin that applies the project's env settings. pytest ignores them without it, and runs on other variables. */
export async function findEnvPlugins(
  layout: TestLayout,
  settings: PytestSettings | undefined,
  args: readonly string[],
): Promise<string[]> {
  const isMentioned = async (pattern: RegExp): Promise<boolean> =>
    (await layout.filterFilesByContent(layout.findFilesByName(MANIFEST), pattern)).length > 0;
  if (await isMentioned(/^\[(?:tool\.)?pytest_env\]/m)) return ["pytest-env"];
  const options = [...(settings?.get("addopts") ?? []), ...args];
  if (!settings?.has("env_files") && !options.some((option) => option.startsWith("--envfile"))) return [];
  // Both plugins define `env_files` and `--envfile`, so only one is added.
  if (await isMentioned(/pytest[-_]dotenv/)) return ["pytest-dotenv"];
  return settings?.has("env") || (await isMentioned(/pytest[-_]env\b/)) ? ["pytest-env"] : ["pytest-dotenv"];
}
