import { hasPathPrefix } from "../../python/semantics/inferred-value.js";

const splitNames = (text: string): string[] => text.trim().split(/\s+/);

/** Modules that any proposed edit may import, in addition to the upgraded library. */
export const SAFE_MODULES = splitNames(`
  abc collections contextlib contextvars copy dataclasses datetime decimal enum fractions functools hashlib heapq hmac
  importlib.metadata importlib.resources itertools json math numbers operator re textwrap typing urllib.parse weakref
  zoneinfo`);

/** Modules that a proposed edit may import if the file already does, or if a finding's message mentions them. */
export const CONDITIONALLY_ALLOWED_MODULES = splitNames(`
  argparse array ast asyncio base64 binascii bisect calendar codecs configparser csv difflib email errno fnmatch
  getopt gettext html inspect io ipaddress keyword locale logging mimetypes pathlib platform pprint queue random secrets
  shlex statistics string struct sysconfig threading time tomllib traceback types unicodedata unittest uuid warnings zlib`);

/** Modules that access files, processes, the network or the interpreter. A proposed edit may not add uses of them. */
export const UNSAFE_MODULES = new Set(
  splitNames(`
  aiohttp builtins code ctypes ftplib gc http httpx importlib marshal multiprocessing os pickle pip pty requests runpy
  shutil signal smtplib socket subprocess sys tempfile urllib urllib3 webbrowser`),
);
export const SAFE_MODULE_MEMBERS = splitNames("os.fspath os.path os.sep sys.maxsize sys.platform sys.version_info");

export const UNSAFE_BUILTINS = new Set(
  splitNames(`
  __builtins__ __import__ __loader__ __spec__ breakpoint compile delattr eval exec exit getattr globals help input locals
  open quit setattr vars SystemExit`),
);

/** Attributes that give such access from any object or module. Leading and trailing underscores are ignored. */
const UNSAFE_MEMBERS = new Set(
  splitNames(`
  builtins ctypes environ os popen rmtree subprocess sys system unlink write_bytes write_text
  bases closure cr_frame f_back f_builtins f_globals f_locals getattribute gi_frame globals import subclasses tb_frame`),
);

const SAFE_BUILTINS = new Set(
  splitNames(`
  __file__ __name__ __package__ abs aiter all anext any ascii bin bool bytearray bytes callable chr classmethod complex
  dict dir divmod enumerate filter float format frozenset hasattr hash hex id int isinstance issubclass iter len list map
  max memoryview min next object oct ord pow print property range repr reversed round set slice sorted staticmethod str
  sum super tuple type zip Ellipsis Exception NotImplemented StopIteration Warning
  ArithmeticError AssertionError AttributeError ConnectionError FileNotFoundError ImportError IndexError KeyError
  LookupError ModuleNotFoundError NotImplementedError OSError OverflowError RuntimeError TimeoutError TypeError
  UnicodeDecodeError UnicodeEncodeError UnicodeError ValueError ZeroDivisionError
  DeprecationWarning FutureWarning RuntimeWarning UserWarning`),
);

export function isSafeBuiltin(name: string): boolean {
  return SAFE_BUILTINS.has(name);
}

export function isUnsafeMember(name: string): boolean {
  return UNSAFE_MEMBERS.has(name.normalize("NFKC").replace(/^_+|_+$/g, ""));
}

/** Whether the dotted `name` is one of `modules`, or is inside one. */
export function isInModules(name: string, modules: readonly string[]): boolean {
  return modules.some((module) => hasPathPrefix(name, module));
}

/** Returns the multiset difference: the items of `after` that have no match in `before`. */
export function findAddedItems<T>(
  before: readonly T[],
  after: readonly T[],
  getKey: (item: T) => string = String,
): T[] {
  const remainingCounts = new Map<string, number>();
  for (const key of before.map(getKey)) remainingCounts.set(key, (remainingCounts.get(key) ?? 0) + 1);
  return after.filter((item) => {
    const matchCount = remainingCounts.get(getKey(item)) ?? 0;
    remainingCounts.set(getKey(item), matchCount - 1);
    return matchCount <= 0;
  });
}
