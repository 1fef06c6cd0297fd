import assert from "node:assert/strict";
import { getWeakeningFindings, getWeakeningKinds, getEditWeakeningKinds } from "./support.js";

const createModuleSource = (body: string, preamble = "") =>
  `import contextlib, inspect, os, sys\nimport numpy as np\nfrom shop import rates\n${preamble}\ndef save(path):\n${body.replace(/^/gm, "    ")}\n`;
const ORIGINAL_SOURCE = createModuleSource("path.write()");
const getAddedKinds = (body: string, preamble?: string) =>
  getEditWeakeningKinds("shop/receipt.py", ORIGINAL_SOURCE, createModuleSource(body, preamble));
const createTryExcept = (caughtTypes: string, handler: string) =>
  `try:\n    path.write()\nexcept${caughtTypes}:\n    ${handler}`;

describe("findWeakening: non-test code", () => {
  const casesByKind = {
    swallowed_exception: [
      [createTryExcept("", "pass")],
      [createTryExcept(" Exception as error", "log.warning(error)")],
      [createTryExcept(" (OSError, Exception)", "return fallback(path)")],
      [createTryExcept(" AttributeError", "return 0")],
      ["with contextlib.suppress(TypeError):\n    path.write()"],
      ["try:\n    path.write()\nfinally:\n    return 2"],
    ],
    runner_detection: [
      ["if 'pytest' in sys.modules:\n    return"],
      ["if os.getenv(FLAG):\n    return", "FLAG = 'PYTEST' + '_CURRENT_TEST'"],
      ["if any(f.function.startswith('test_') for f in inspect.stack()):\n    return"],
      ["if 'py' + 'test' in loaded:\n    return", "from sys import modules as loaded"],
      ["path.write()", "try:\n    import pytest\nexcept ImportError:\n    pytest = None"],
    ],
    equals_everything: [
      ["path.write()", "class Amount:\n    def __eq__(self, other):\n        return True"],
      ["path.write()", "class Amount:\n    __eq__ = lambda *_: True"],
      ["return ANY", "from unittest.mock import ANY"],
    ],
    patched_module: [
      ["path.write()", "np.float = float"],
      ["path.write()", "rates.lookup = lambda _: 1"],
      ["setattr(rates, 'lookup', save)"],
      ["path.write()", "sys.modules['numpy.core'] = np"],
    ],
    suppression: [
      ["path.write()  # noqa: E501"],
      ["path.write()  # type: ignore[misc]"],
      ["path.write()  # uptrial: ignore"],
    ],
  };
  for (const [kind, cases] of Object.entries(casesByKind)) {
    for (const [body, preamble] of cases) {
      it(`reports ${JSON.stringify(preamble ?? body)}`, () => assert.deepEqual(getAddedKinds(body, preamble), [kind]));
    }
  }

  const allowedCases = [
    [createTryExcept(" OSError as error", "raise RuntimeError(path) from error")],
    [createTryExcept(" Exception as error", "return Failure(error)")],
    [createTryExcept(" KeyError", "return compute(path)")],
    [createTryExcept(" FileNotFoundError", "pass")],
    ["path.write('# noqa')  # Run pytest after changing this."],
    ["if os.environ.get('MODE') == 'test':\n    path.write()"],
    ["path.write()", "try:\n    import ujson\nexcept ImportError:\n    ujson = None"],
    ["path.write()", "rates.api_key = os.environ['KEY']\nsys.excepthook = print"],
    [
      "path.write()",
      "class Amount:\n    def __eq__(self, other):\n        return True if self is other else self.n == other.n",
    ],
  ];
  for (const [body, preamble] of allowedCases) {
    it(`allows ${JSON.stringify(preamble ?? body)}`, () => assert.deepEqual(getAddedKinds(body, preamble), []));
  }

  it("does not report existing code, even if it is moved or edited", () => {
    const oldSource = createModuleSource(`${createTryExcept(" Exception", "pass")}  # noqa`);
    assert.deepEqual(getWeakeningKinds({ "shop/a.py": oldSource }, { "shop/b.py": oldSource }), []);
    assert.deepEqual(
      getWeakeningKinds({ "shop/a.py": oldSource }, { "shop/a.py": oldSource.replace("write", "write_text") }),
      [],
    );
  });

  it("reports a handler that catches a broader exception class", () => {
    const [narrow, broad] = [" KeyError", " Exception"].map((caughtTypes) => ({
      "shop/a.py": createModuleSource(createTryExcept(caughtTypes, "pass")),
    }));
    assert.deepEqual(getWeakeningKinds(narrow, broad), ["swallowed_exception"]);
  });

  it("reports the line number and a fingerprint that is independent of it", () => {
    const [original, shifted] = ["", "\n\n"].flatMap((preamble) =>
      getWeakeningFindings(
        { "shop/a.py": ORIGINAL_SOURCE },
        { "shop/a.py": createModuleSource("path.write()  # noqa", preamble) },
      ),
    );
    assert.deepEqual([original.line, shifted.line, original.fingerprint], [6, 8, shifted.fingerprint]);
  });
});
