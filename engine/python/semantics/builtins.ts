const parseNameSet = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

export const BUILTIN_CLASSES = parseNameSet(`
  bool bytearray bytes complex dict enumerate filter float frozenset int list map memoryview object range reversed set
  slice str tuple zip`);

const OTHER_BUILTINS = parseNameSet(`
  abs aiter all anext any ascii bin breakpoint callable chr classmethod compile delattr dir divmod eval exec exit format
  getattr globals hasattr hash help hex id input isinstance issubclass iter len locals max min next oct open ord pow
  print property quit repr round setattr sorted staticmethod sum super type vars __import__ NotImplemented Ellipsis
  Exception BaseException ExceptionGroup BaseExceptionGroup GeneratorExit KeyboardInterrupt StopIteration
  StopAsyncIteration SystemExit Warning ArithmeticError AssertionError AttributeError BlockingIOError BrokenPipeError
  ConnectionError EnvironmentError EOFError FileExistsError FileNotFoundError FloatingPointError ImportError IndexError
  IOError KeyError LookupError MemoryError ModuleNotFoundError NameError NotImplementedError OSError OverflowError
  PermissionError RecursionError RuntimeError SyntaxError SystemError TimeoutError TypeError UnicodeError
  UnicodeDecodeError UnicodeEncodeError ValueError ZeroDivisionError DeprecationWarning FutureWarning ImportWarning
  PendingDeprecationWarning ResourceWarning RuntimeWarning UserWarning`);

export function isBuiltin(name: string): boolean {
  return BUILTIN_CLASSES.has(name) || OTHER_BUILTINS.has(name);
}

/** Member names of strings, containers, files and other common standard types. */
export const COMMON_MEMBER_NAMES = parseNameSet(`
  add append args capitalize clear close copy count date day decode difference discard encode end endswith exists extend
  find flush format get group groups hour index insert intersection isoformat items join keys lower lstrip match message
  minute month name next open parent path pop popitem put read readline readlines remove replace reverse rsplit rstrip
  run search second seek send setdefault sort split splitlines start startswith strftime strip tell time title union
  update upper value values wait write year`);

/** Standard modules whose functions and classes never return an object of a third-party library. */
export const SELF_CONTAINED_MODULES = parseNameSet(`
  argparse array base64 codecs collections configparser csv datetime decimal email fractions glob hashlib http io json
  logging math os pathlib queue re shlex shutil socket sqlite3 string struct subprocess sys tarfile tempfile textwrap
  threading time urllib uuid xml zipfile`);
