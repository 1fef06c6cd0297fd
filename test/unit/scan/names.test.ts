import assert from "node:assert/strict";
import { assertAnnotatedFindings } from "./support.js";

const FIRE_SOURCE = "def fire(heat): return heat\n";
const GLAZE_SOURCE = `${FIRE_SOURCE}def glaze(pot): return pot\n`;

describe("scanner: removed names", () => {
  it("resolves aliases, from-imports and star imports", () =>
    assertAnnotatedFindings(GLAZE_SOURCE, FIRE_SOURCE, {
      "a.py": `
        import kiln as k
        from kiln import fire, glaze as coat  # breaks
        k.glaze(1)  # breaks
        coat(fire(1))  # breaks
        print("k.glaze(1)", f"{k.fire(1)}")
        print(f"{k.glaze(1)}")  # breaks
      `,
      "b.py": `
        from kiln import *
        fire(1)
        glaze(1)  # breaks
      `,
    }));

  it("ignores shadowed names and project modules with the same name", () =>
    assertAnnotatedFindings(GLAZE_SOURCE, FIRE_SOURCE, {
      "studio/__init__.py": "",
      "studio/kiln.py": "def glaze(pot): pass",
      "studio/a.py": "from . import kiln\nkiln.glaze(1)",
      "tools/kiln.py": "def glaze(pot): pass",
      "tools/run.py": "import kiln\nkiln.glaze(1)",
      "studio/b.py": `
        import kiln
        def by_parameter(kiln): kiln.glaze(1)
        def by_later_assignment():
            kiln = object()
            kiln.glaze(1)
        [kiln.glaze(1) for kiln in ()]
        [pot for pot in kiln.glaze(1)]  # breaks
        lambda kiln=kiln.glaze: 1  # breaks
        class Shelf:
            kiln = 1
            def method(self): kiln.glaze(1)  # breaks
      `,
    }));

  it("resolves the project's re-exports", () =>
    assertAnnotatedFindings(GLAZE_SOURCE, FIRE_SOURCE, {
      "src/studio/__init__.py": "from .compat import oven",
      "src/studio/compat.py": "import kiln as oven\nfrom kiln import *",
      "tests/test_a.py": `
        import studio.compat
        from studio import oven
        oven.glaze(1)  # breaks
        studio.compat.glaze(1)  # breaks
        studio.compat.fire(1)
      `,
    }));

  it("reports patch targets and doctests as certain, and dotted strings as possible", () =>
    assertAnnotatedFindings(
      { "kiln/__init__.py": "", "kiln/tools.py": GLAZE_SOURCE },
      { "kiln/__init__.py": "", "kiln/tools.py": FIRE_SOURCE },
      `
      """
      >>> from kiln import tools
      >>> for pot in range(2):
      ...     tools.glaze(pot)  # breaks
      >>> tools.glaze(1)  # doctest: +SKIP
      """
      from unittest import mock
      from kiln import tools
      mock.patch("kiln.tools.glaze")  # breaks
      mock.patch("app.tools.glaze")  # breaks
      mock.patch("kiln.tools.glaze", create=True)
      mock.patch.object(tools, "glaze")  # breaks
      getattr(tools, "glaze", None)
      STEPS = ["kiln.tools.glaze"]  # maybe
    `,
    ));

  it("reports the new location, with one finding when the module is also removed", async () => {
    const findings = await assertAnnotatedFindings(
      { "kiln/__init__.py": "", "kiln/old.py": GLAZE_SOURCE },
      {
        "kiln/__init__.py": "",
        "kiln/finish/__init__.py": "from ._glaze import glaze",
        "kiln/finish/_glaze.py": "def glaze(pot): pass",
      },
      "import kiln.old  # breaks\nkiln.old.glaze(1)  # breaks",
    );
    assert.deepEqual(
      findings.map(({ symbol }) => symbol),
      ["kiln.old", "kiln.old.glaze"],
    );
    assert.deepEqual(findings[1].change, {
      kind: "removed",
      name: "kiln.old.glaze",
      isMember: false,
      libraryMessage: undefined,
      movedTo: "kiln.finish.glaze",
    });
  });

  it("includes the old version's deprecation message and the most similar new names", async () => {
    const oldRelease = `
      import warnings
      def glaze(pot):
          warnings.warn("Call glaze_all() in place of glaze().", FutureWarning)
    `;
    const [finding] = await assertAnnotatedFindings(
      oldRelease,
      "import os\ndef cool(): pass\ndef glaze_all(pots): pass",
      "import kiln\nkiln.glaze(1)  # breaks",
    );
    assert.match(finding.message, /Call glaze_all\(\) in place of glaze\(\)/);
    assert.deepEqual(finding.closest, ["glaze_all", "cool"]);
    assert.equal(finding.needsEdit, true);
  });

  it("suggests the original name for a removed alias", async () => {
    const [finding] = await assertAnnotatedFindings(
      `${FIRE_SOURCE}bake = fire`,
      FIRE_SOURCE,
      "import kiln\nkiln.bake(1)  # breaks",
    );
    assert.match(finding.message, /It is now `kiln.fire`/);
  });

  it("reports type-checking-only uses as deprecated", () =>
    assertAnnotatedFindings("class Pot: pass", "", {
      "a.py": `
        from __future__ import annotations
        from typing import TYPE_CHECKING
        import kiln
        if TYPE_CHECKING:
            from kiln import Pot  # warns
        def lift(pot: list[kiln.Pot]): pass  # warns
      `,
      "b.py": "import kiln\ndef lift(pot: kiln.Pot): pass  # breaks",
    }));

  it("reports a name that a star import no longer exports", () =>
    assertAnnotatedFindings(
      GLAZE_SOURCE,
      `__all__ = ["fire"]\n${GLAZE_SOURCE}`,
      "import kiln\nfrom kiln import *\nkiln.glaze(1)\nglaze(1)  # breaks",
    ));
});

describe("scanner: dynamically defined names", () => {
  const createAppSource = (annotation: string) => `import kiln\nkiln.CONE${annotation}`;

  it("reports a possible finding when the module writes to globals() or imports from a compiled module", async () => {
    await assertAnnotatedFindings("CONE = 1", "globals().update(cone=1)", createAppSource("  # maybe"));
    await assertAnnotatedFindings(
      "CONE = 1",
      { "kiln/__init__.py": "from ._core import *", "kiln/_core.abi3.so": "" },
      createAppSource("  # maybe"),
    );
  });

  it("finds a name in the stub of a compiled module", () =>
    assertAnnotatedFindings(
      "CONE = 1",
      { "kiln/__init__.py": "from ._core import *", "kiln/_core.abi3.so": "", "kiln/_core.pyi": "CONE: int" },
      createAppSource(""),
    ));

  it("evaluates the lookup tables of a __getattr__ returned by a factory", async () => {
    const findings = await assertAnnotatedFindings(
      "CONE = SHELF = PEG = LID = 1",
      {
        "kiln/__init__.py": "from ._moves import serve\n__getattr__ = serve(__name__)",
        "kiln/_moves.py": `
          import warnings
          KEPT = {"kiln:SHELF": "kiln.racks.SHELF"}
          GONE = {"kiln:CONE"}
          def serve(module):
              def find(name):
                  key = f"{module}:{name}"
                  if key in KEPT:
                      warnings.warn("%s has been moved to %s" % (name, KEPT[key]))
                      return 1
                  if key in GONE:
                      raise ImportError("{} melted".format(name))
                  if name == "LID":
                      return 1
                  raise AttributeError(name)
              return find
        `,
      },
      "import kiln\nkiln.CONE  # breaks\nkiln.SHELF  # warns\nkiln.PEG  # breaks\nkiln.LID",
    );
    assert.match(findings[0].message, /CONE melted/);
    assert.match(findings[1].message, /SHELF has been moved to kiln.racks.SHELF/);
  });

  it("treats a lazily loaded name declared under TYPE_CHECKING as present", () =>
    assertAnnotatedFindings(
      "CONE = PEG = 1",
      {
        "kiln/__init__.py": `
          import importlib, typing
          if typing.TYPE_CHECKING:
              from .cones import CONE
          def __getattr__(name):
              return getattr(importlib.import_module("kiln.cones"), name)
        `,
        "kiln/cones.py": "CONE = 1",
      },
      "import kiln\nkiln.CONE\nkiln.PEG  # maybe",
    ));

  it("treats a deleted or type-checking-only name as removed", () =>
    assertAnnotatedFindings(
      "CONE = PEG = 1",
      "CONE = 1\ndel CONE\nif TYPE_CHECKING:\n    from x import PEG",
      "import kiln\nkiln.CONE  # breaks\nkiln.PEG  # breaks",
    ));
});

describe("scanner: guards", () => {
  const [oldRelease, newRelease] = [
    `__version__ = "1.0"\n${GLAZE_SOURCE}`,
    `__version__ = "2.0"\n${FIRE_SOURCE}def coat(pot): pass`,
  ];

  it("ignores code with a handler for the raised exception", () =>
    assertAnnotatedFindings(
      oldRelease,
      newRelease,
      `
      import contextlib, kiln
      try:
          from kiln import glaze
      except ImportError:
          glaze = None
      glaze and glaze(1)
      try:
          from kiln import coat
      except ImportError:
          coat = kiln.glaze
      try:
          kiln.glaze(1)
      except AttributeError:
          pass
      with contextlib.suppress(AttributeError):
          kiln.glaze(1)
      try:
          kiln.glaze(1)  # breaks
      except (ImportError, TypeError):
          pass
      try:
          from kiln import glaze as needed  # breaks
      except ImportError:
          raise SystemExit("Install kiln")
    `,
    ));

  it("reports uses after an optional import and removed names in a fallback", () =>
    assertAnnotatedFindings(
      oldRelease,
      newRelease,
      `
      try:
          import kiln
          HAS_KILN = True
      except ImportError:
          kiln, HAS_KILN = None, False
      if HAS_KILN:
          kiln.glaze(1)  # breaks
      try:
          from kiln import varnish
      except ImportError:
          from kiln import glaze  # breaks
    `,
    ));

  it("ignores code that a version check excludes for the new version", () =>
    assertAnnotatedFindings(oldRelease, newRelease, {
      "compat.py": `
        import kiln
        from importlib.metadata import version
        from packaging.version import Version
        MODERN = Version(kiln.__version__) >= Version("2.0")
        FIRST = version("kiln").startswith("1.")
        major, minor = kiln.__version__.split(".")
      `,
      "app.py": `
        import sys, kiln
        from compat import FIRST, MODERN, major
        if MODERN:
            kiln.glaze(1)  # breaks
        else:
            kiln.glaze(2)
        kiln.glaze(3) if FIRST else kiln.coat(3)
        if major == "1":
            kiln.glaze(4)
        if sys.version_info < (3, 8):
            kiln.glaze(5)
        elif sys.version_info[0] == 3:
            kiln.glaze(6)  # breaks
        if hasattr(kiln, "glaze"):
            kiln.glaze(7)
        def finish(order):
            if order.version < 2:
                kiln.glaze(8)  # breaks
            if MODERN:
                return kiln.coat(9)
            return kiln.glaze(9)
      `,
    }));
});
