/** pip's options that change which files it selects. Requirements files, pip.conf and `PIP_*` variables all accept them. */
export const PIP_FLAGS = ["no-index", "pre"] as const;
export const PIP_LIST_OPTIONS = ["trusted-host", "no-binary", "only-binary", "all-releases", "only-final"] as const;

export interface PipOption {
  name: (typeof PIP_FLAGS)[number] | (typeof PIP_LIST_OPTIONS)[number];
  /** Empty for a flag. */
  value: string;
}

/** Parses the supported options in `args`, the arguments of one line of a requirements file. */
export function parsePipOptions(args: readonly string[]): PipOption[] {
  return args.flatMap((argument, index): PipOption[] => {
    const flag = PIP_FLAGS.find((name) => argument === `--${name}`);
    if (flag) return [{ name: flag, value: "" }];
    const [name, value] = [PIP_LIST_OPTIONS.find((option) => argument === `--${option}`), args[index + 1]];
    return name && value ? [{ name, value }] : [];
  });
}
