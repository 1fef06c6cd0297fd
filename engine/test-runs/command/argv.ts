import { parseArgsStringToArgv } from "string-argv";

/** Also removes the quotes of `--name="a b"`, which `parseArgsStringToArgv` keeps. */
export function splitCommandLine(line: string): string[] {
  return parseArgsStringToArgv(line).map((argument) =>
    argument.replace(/^([\w-]+=(?:[\w-]+=)?)(["'])(.*)\2$/s, "$1$3"),
  );
}

export function joinCommandLine(argv: readonly string[]): string {
  return argv
    .map((argument) =>
      /^[^\s"']+$/.test(argument) ? argument : argument.includes('"') ? `'${argument}'` : `"${argument}"`,
    )
    .join(" ");
}

/** The arguments after `pytest` in `argv`; undefined if `argv` does not invoke pytest. */
export function getPytestArguments(argv: readonly string[]): string[] | undefined {
  const index = argv.findIndex((argument) => /(?:^|[\\/])py\.?test(?:\.exe)?$/.test(argument));
  return index === -1 ? undefined : argv.slice(index + 1);
}

export function isDjangoTestCommand(argv: readonly string[]): boolean {
  const index = argv.findIndex((argument) => /(?:^|[\\/])(?:manage\.py|django(?:-admin(?:\.py)?)?)$/.test(argument));
  return index !== -1 && argv[index + 1] === "test";
}
