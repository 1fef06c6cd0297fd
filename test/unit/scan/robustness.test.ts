import assert from "node:assert/strict";
import * as fc from "fast-check";
import { getPropertyOptions } from "../../support/property.js";
import { createTestScanner } from "./support.js";

const SOURCE_LINES = [
  "from kiln import a, B",
  "from . import *",
  "from .part import *",
  "__all__ = ['a', b]",
  "a = b",
  "b = a()",
  "del a",
  "def a(x, y=1, *z, **k):",
  "def __getattr__(name):",
  "class B(B, a):",
  "class B:",
  "@property",
  "@deprecated('x y')",
  "if name in T:",
  "try:",
  "except KeyError:",
  "T = {n: T for n, m in T}",
  "self.a = self.a.b",
  "return a(**k)",
  "return getattr_it(name)",
  "getattr_it = getattr_it()",
  "raise Gone(f'{name} removed')",
  "warn('deprecated %s' % (x,))",
  "super().a(**k)",
  "x: 'B | x' = (",
];
const sourceArbitrary = fc
  .array(fc.tuple(fc.nat(2), fc.constantFrom(...SOURCE_LINES)), { maxLength: 14 })
  .map((lines) => `#\n${lines.map(([depth, line]) => "    ".repeat(depth) + line).join("\n")}`);
const releaseArbitrary = fc.record({ "kiln/__init__.py": sourceArbitrary, "kiln/part.py": sourceArbitrary });

const APP_SOURCE = `
  import kiln
  from kiln import *
  kiln.a(1, y=2).b[0].a
  a(b)
  class Own(kiln.B):
      def a(self, x):
          self.b, other.a(k=1)
  with kiln.part.B(1) as one:
      one.a(1).a
`;

describe("scanner: arbitrary releases", () => {
  it("terminates, and reports no findings for identical releases", async () => {
    const property = fc.asyncProperty(releaseArbitrary, releaseArbitrary, async (oldRelease, newRelease) => {
      assert.deepEqual((await createTestScanner(oldRelease, newRelease, APP_SOURCE)).scan().skipped, []);
      assert.deepEqual((await createTestScanner(oldRelease, oldRelease, APP_SOURCE)).scan().findings, []);
    });
    await fc.assert(property, getPropertyOptions(40));
  });
});
