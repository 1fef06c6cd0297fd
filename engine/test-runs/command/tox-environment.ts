import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { isMarkerTrue, isValidMarker } from "../../project/requirements/markers.js";
import { UptrialError } from "../../system/errors.js";
import { decodeFile } from "../../system/encoding.js";
import { parseToxEnvFile } from "../../workspace/configuration/env-syntax.js";
import { expandNames, normalizeKey, type ToxConfiguration } from "./tox-configuration.js";

/** Replaces tox's environment directory. It is inside the copy, so it is empty at the start of every run. */
export const TOX_ENV_DIRECTORY = ".tox/uptrial";

const FACTOR_CONDITION = /^([\w{},!.-]+(?:(?<=,) +[\w{},!.-]+)*):(?:\s+|$)(.*)$/;
/** An escaped character, or a substitution with up to two levels of nested ones. */
const SUBSTITUTION = /\\([{}:[\]])|\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}/g;
/**
 * tox leaves an unknown name unchanged. It does define names like these, so leaving them unchanged would give a
 * different value.
 */
const RESERVED_NAME = /^(?:\[|(?:env|tox|py|base|package|dist|glob|factor)[\w.]*(?::|$))/;
/** These configure only the installer and coverage. */
const IRRELEVANT_VARIABLE = /^(?:PIP_|UV_|COVERAGE_|VIRTUALENV_)/;
const UNRESOLVED_PREFIX = "{unresolved:";
const MAX_DEPTH = 20;

/**
 * The settings of one tox environment, after factor conditions and substitutions. Values that depend on the copy or
 * that may be secret become placeholders, which `expandPlaceholders` resolves for each run.
 */
export class ToxEnvironment {
  private rawVariables?: Map<string, string>;

  constructor(
    private readonly configuration: ToxConfiguration,
    private readonly directory: string,
    private readonly name: string,
    private readonly pythonVersion: string,
  ) {}

  getLines(key: string): string[] {
    return this.getRawLines(key).map((line) => this.substitute(line.replace(/(?<!\S)\[\](?!\S)/g, ""), []));
  }

  getVariables(): Record<string, string> {
    const entries = [...this.getRawVariables()].filter(([name]) => !IRRELEVANT_VARIABLE.test(name));
    return Object.fromEntries(
      entries.map(([name, rawValue]) => {
        const value = this.substitute(rawValue, [name]);
        if (value.includes(UNRESOLVED_PREFIX))
          throw createSetenvError(`${name} = ${rawValue}`, "has an unsupported substitution");
        return [name, value];
      }),
    );
  }

  private getRawVariables(): Map<string, string> {
    if (this.rawVariables) return this.rawVariables;
    const variables = (this.rawVariables = new Map<string, string>());
    for (const rawLine of this.getRawLines("setenv")) {
      const line = /^[^=|]*\{/.test(rawLine) ? this.substitute(rawLine, []) : rawLine;
      const [, name, value = ""] = /^([^\s=|{]+)\s*=\s*(.*)$/.exec(line) ?? [];
      const [, markedValue = "", marker = ""] = /^(.*?)\s*(?<!\\);\s*([^;]+)$/.exec(value) ?? [];
      if (line.startsWith("file|")) {
        for (const entry of this.readEnvFile(line)) variables.set(...entry);
      } else if (name === undefined) {
        if (line) throw createSetenvError(rawLine, "is not an assignment");
      } else if (!marker || !isValidMarker(marker)) variables.set(name, value.replaceAll("\\;", ";"));
      else if (isMarkerTrue(marker, this.pythonVersion)) variables.set(name, markedValue);
    }
    return variables;
  }

  private readEnvFile(line: string): [string, string][] {
    const file = this.substitute(line.slice("file|".length).trim(), [])
      .replace("{project}", ".")
      .replace(/\{env:(\w+)\}/g, (_, name: string) => process.env[name] ?? "");
    const absolutePath = path.resolve(this.directory, file);
    if (!statSync(absolutePath, { throwIfNoEntry: false })?.isFile())
      throw createSetenvError(line, "refers to a missing file");
    const variables = Object.entries(parseToxEnvFile(decodeFile(readFileSync(absolutePath)).text));
    // tox expands substitutions in these values too.
    return variables.map(([name, value]) => [
      name,
      /\{(?:env|tox|work|temp|home|[/:[])/.test(value) ? value : `{file:${name}:${file}}`,
    ]);
  }

  /** The lines that apply to this environment, with each line that is only a section reference replaced. */
  private getRawLines(key: string, sectionName?: string, depth = 0): string[] {
    const lines = (this.findValue(key, sectionName) ?? []).flatMap((line) => {
      const [, condition, content = ""] = FACTOR_CONDITION.exec(line) ?? [];
      return condition === undefined ? line : this.matchesCondition(condition) ? content : [];
    });
    return lines
      .join("\n")
      .replace(/\\(?:\n|$)/g, " ")
      .split("\n")
      .flatMap((line) => {
        const [, section, reference = ""] = /^\{\[([^\]]+)\]([\w-]+)\}$/.exec(line) ?? [];
        const isResolvable = section !== undefined && depth < MAX_DEPTH && this.findValue(reference, section);
        return isResolvable ? this.getRawLines(reference, section, depth + 1) : line || [];
      });
  }

  private findValue(key: string, sectionName = `testenv:${this.name}`): string[] | undefined {
    const section = this.configuration.get(sectionName);
    const baseNames = sectionName.startsWith("testenv:") ? expandNames(section?.get("base")?.join() ?? "testenv") : [];
    const bases = baseNames.map((name) => this.configuration.get(name) ?? this.configuration.get(`testenv:${name}`));
    return [section, ...bases].map((entries) => entries?.get(normalizeKey(key))).find(Boolean);
  }

  private matchesCondition(condition: string): boolean {
    const factors = new Set([...this.name.split("-"), process.platform]);
    return expandNames(condition).some((group) =>
      group.split("-").every((factor) => factors.has(factor.replace(/^!/, "")) !== factor.startsWith("!")),
    );
  }

  /** `expansionStack` contains the variables and keys that are being expanded, to detect a cycle. */
  private substitute(text: string, expansionStack: readonly string[]): string {
    if (expansionStack.length > MAX_DEPTH) return `${UNRESOLVED_PREFIX}cycle}`;
    return text.replace(
      SUBSTITUTION,
      (_, escaped: string | undefined, expression: string) =>
        escaped ??
        this.evaluateExpression(expression, expansionStack) ??
        (RESERVED_NAME.test(expression)
          ? `${UNRESOLVED_PREFIX}${expression}}`
          : `{${this.substitute(expression, expansionStack)}}`),
    );
  }

  private evaluateExpression(expression: string, expansionStack: readonly string[]): string | undefined {
    if (expression === ":") return path.delimiter;
    const [kind = "", ...parameters] = expression.split(":");
    if (kind === "posargs") return this.substitute(parameters.join(":"), expansionStack);
    if (kind === "tty") return this.substitute(parameters[1] ?? "", expansionStack);
    if (kind === "env" && parameters[0]) {
      const name = this.substitute(parameters[0], expansionStack);
      const rawValue = expansionStack.includes(name) ? undefined : this.getRawVariables().get(name);
      if (rawValue !== undefined) return this.substitute(rawValue, [...expansionStack, name]);
      return name in process.env ? `{env:${name}}` : this.substitute(parameters.slice(1).join(":"), expansionStack);
    }
    const [, section, key, fallback] = /^(?:\[([^\]]+)\])?([\w/-]+)(?::(.*))?$/.exec(expression) ?? [];
    if (key === undefined) return undefined;
    const builtIn = section === undefined || section === "tox" ? this.getBuiltIn(normalizeKey(key)) : undefined;
    if (builtIn !== undefined) return builtIn;
    const source = [section ?? `testenv:${this.name}`, section ?? "tox"].find((name) => this.findValue(key, name));
    if (source) return this.substitute(this.getRawLines(key, source).join(" "), [...expansionStack, expression]);
    return section !== undefined && fallback !== undefined ? this.substitute(fallback, expansionStack) : undefined;
  }

  private getBuiltIn(key: string): string | undefined {
    const envDirectory = `{project}/${TOX_ENV_DIRECTORY}`;
    return new Map([
      ["/", "/"],
      ["toxinidir", "{project}"],
      ["toxroot", "{project}"],
      ["toxworkdir", "{project}/.tox"],
      ["workdir", "{project}/.tox"],
      ["tempdir", `${envDirectory}/tmp`],
      ["envdir", envDirectory],
      ["envtmpdir", `${envDirectory}/tmp`],
      ["envlogdir", `${envDirectory}/log`],
      ["envname", this.name],
      ["envpython", "{python}"],
      ["envbindir", "{scripts}"],
      ["envsitepackagesdir", "{sitePackages}"],
      ["homedir", homedir()],
    ]).get(key);
  }
}

function createSetenvError(line: string, reason: string): UptrialError {
  return new UptrialError(
    "usage",
    `The tox setenv entry \`${line}\` ${reason}. Without it, the tests could write to other locations than they do under tox.`,
    { code: "setTestVariables" },
  );
}
