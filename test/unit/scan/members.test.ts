import assert from "node:assert/strict";
import { assertAnnotatedFindings } from "./support.js";

const OVEN_SOURCE = `
from contextlib import contextmanager

class Oven:
    def __init__(self):
        self.heat = 0
    def load(self, pot):
        return self
    def __enter__(self):
        return self
    @property
    def twin(self) -> "Oven | None":
        pass
    #
def build():
    oven = Oven()
    return oven
@contextmanager
def lit():
    yield Oven()
`;
const withMembers = (members: string) => OVEN_SOURCE.replace("#", members);
const OLD_RELEASE = withMembers(
  "def vent(self): pass\n    def append(self, pot): pass\n    def preheat_slowly(self): pass",
);

describe("scanner: removed members", () => {
  it("reports a certain finding when the receiver's class is known", () =>
    assertAnnotatedFindings(
      OLD_RELEASE,
      OVEN_SOURCE,
      `
      from typing import Optional
      import kiln
      kiln.Oven().vent()  # breaks
      kiln.build().load(1).twin.vent()  # breaks
      with kiln.lit() as first, kiln.Oven() as second:
          first.vent()  # breaks
          second.vent()  # breaks
      def annotated(one: Optional["kiln.Oven"], many: list[kiln.Oven], anything):
          one.vent()  # breaks
          for oven in many:
              oven.vent()  # breaks
          if isinstance(anything, kiln.Oven):
              anything.vent()  # breaks
      def made():
          return kiln.Oven()
      class Studio:
          def __init__(self):
              self.oven = None
          def start(self):
              self.oven = made()
          def stop(self):
              self.oven.vent()  # breaks
              self.oven.load(self.oven.heat)
    `,
    ));

  it("reports a possible finding when the receiver may be a mock", async () => {
    const testSource = `
      import kiln
      @patch("kiln.Oven")
      def test_mocked(oven):
          kiln.Oven().vent()  # maybe
      def test_plain():
          kiln.Oven().vent()  # breaks
    `;
    const findings = await assertAnnotatedFindings(OLD_RELEASE, OVEN_SOURCE, { "test_a.py": testSource });
    assert.equal(findings[1].needsEdit, false);
  });

  it("infers the receiver from the reaching assignment", () =>
    assertAnnotatedFindings(
      OLD_RELEASE,
      OVEN_SOURCE,
      `
      import kiln
      def work(flag, other):
          thing = []
          thing.append(1)
          thing = kiln.Oven()
          while flag:
              thing = thing.load(1)
          thing.append(2)  # breaks
          if flag:
              thing = other
          thing.append(3)  # maybe
    `,
    ));

  it("reports a possible finding for an unknown receiver and none for standard library values", () =>
    assertAnnotatedFindings(OLD_RELEASE, OVEN_SOURCE, {
      "app.py": `
        import collections, sys, kiln
        kiln.build()
        def work(thing, names: list):
            thing.append(1)  # maybe
            thing.append(1, 2)
            names.append(1)
            sys.path.append("x")
            collections.deque().append(1)
            "a b".split().append("c")
      `,
      "other.py": "def work(thing):\n    thing.append(1)\n    thing.preheat_slowly()  # maybe",
    }));

  it("does not match by name when the project defines the same member", () =>
    assertAnnotatedFindings(OLD_RELEASE, OVEN_SOURCE, {
      "app.py": "import kiln\nclass Stove:\n    def preheat_slowly(self): pass",
      "other.py": "def work(thing):\n    thing.preheat_slowly()",
    }));

  it("reports the member in a subclass unless the subclass or another base defines it", () =>
    assertAnnotatedFindings(
      OLD_RELEASE,
      OVEN_SOURCE,
      `
      import kiln, elsewhere
      class Vents:
          def vent(self): pass
      class Plain(kiln.Oven):
          def stop(self):
              self.vent()  # breaks
      class Mixed(kiln.Oven, Vents): pass
      class Foreign(kiln.Oven, elsewhere.Base): pass
      class Own(kiln.Oven):
          def vent(self):  # maybe
              super().vent()  # breaks
      Mixed().vent()
      Own().vent()
      Foreign().vent()  # maybe
    `,
    ));

  it("reports a possible finding when the class forwards attributes or a subclass defines the member", async () => {
    const appSource = "import kiln\ndef work(oven: kiln.Oven):\n    oven.vent()  # maybe";
    await assertAnnotatedFindings(
      OLD_RELEASE,
      withMembers("def __getattr__(self, name): return getattr(self.inner, name)"),
      appSource,
    );
    await assertAnnotatedFindings(OLD_RELEASE, `${OVEN_SOURCE}class Gas(Oven):\n    def vent(self): pass`, appSource);
    await assertAnnotatedFindings(OLD_RELEASE, `${OVEN_SOURCE}Oven.vent = print`, appSource);
  });

  it("reports no member of an awaited result when a coroutine function becomes a generic awaitable", async () => {
    const commonSource = "import typing\nclass Pot:\n    def glaze(self): pass\n";
    for (const definition of ["(typing.Protocol[T]):\n    def __await__(self): ...", "(typing.Awaitable[T]): pass"])
      await assertAnnotatedFindings(
        `${commonSource}async def fire() -> Pot: pass`,
        `${commonSource}class Pending${definition}\ndef fire() -> Pending[Pot]: pass`,
        "import kiln\nasync def work():\n    pot = await kiln.fire()\n    pot.glaze()",
      );
  });

  it("reports a certain finding when __getattr__ returns only data", () =>
    assertAnnotatedFindings(
      OLD_RELEASE,
      withMembers("def __getattr__(self, name): return self.columns[name]"),
      "import kiln\nkiln.Oven().vent()  # breaks",
    ));
});

describe("scanner: calls", () => {
  it("reports only calls that the new signature affects", async () => {
    const findings = await assertAnnotatedFindings(
      "def fire(pot, heat=1, slow=False): return pot * heat\ndef stack(low, high): pass\ndef cool(pot, hours=1): pass",
      "def fire(pot, degrees=1): return pot * degrees\ndef stack(high, low): pass\ndef cool(pot, hours): pass",
      `
        from kiln import cool, fire, stack
        fire(1, heat=2)  # breaks
        fire(1, slow=True)  # breaks
        fire(1, 2, True)  # breaks
        fire(1, 2)
        fire(*pots, **options)
        stack(1, 2)  # breaks
        stack(low=1, high=2)
        cool(1)  # breaks
        cool(1, **options)
        fire(1, never=True)
      `,
    );
    const renames = findings.map(({ change }) => change?.kind === "keyword" && change.renamedTo);
    assert.deepEqual(renames.slice(0, 2), ["degrees", undefined]);
  });

  it("does not infer a rename from the parameter index alone", async () => {
    const [finding] = await assertAnnotatedFindings(
      "def fire(pot, slow=False):\n    if slow:\n        wait()",
      "def fire(pot, twice=False):\n    if twice:\n        fire(pot)",
      "import kiln\nkiln.fire(1, slow=True)  # breaks",
    );
    assert.equal(finding.change?.kind === "keyword" && finding.change.renamedTo, undefined);
  });

  it("follows constructors that forward keyword arguments", () => {
    const createRelease = (parameters: string) => `
      class Part:
          def __init__(self, ${parameters}): pass
          def fit(self, ${parameters}): pass
      class Lid(Part):
          def __init__(self, size, **kwargs):
              super().__init__(**kwargs)
    `;
    return assertAnnotatedFindings(
      createRelease("name=None, tight=False"),
      createRelease("name=None"),
      `
      import kiln
      class Cap(kiln.Lid): pass
      class Cork(kiln.Lid):
          def __init__(self, **options):
              super().__init__(1, **options)
      class Plug(kiln.Part):
          def __init__(self, tight):
              super().__init__(tight=tight)  # breaks
      kiln.Lid(1, tight=True)  # breaks
      Cap(1, tight=True)  # breaks
      Cork(tight=True)  # breaks
      Plug(tight=True)
      kiln.Part.fit(part, "name")
      unknown.fit(tight=True)  # maybe
    `,
    );
  });

  it("does not report a certain failure when a new decorator may accept the old arguments", () =>
    assertAnnotatedFindings(
      "def fire(heat=1): pass\ndef cool(hours=1): pass",
      "@rename_parameter('heat', 'degrees')\ndef fire(degrees=1): pass\n@adapt\ndef cool(): pass",
      "import kiln\nkiln.fire(heat=1)  # warns\nkiln.cool(hours=1)  # maybe",
    ));

  it("detects warnings and errors that the new function body issues for the arguments", async () => {
    const findings = await assertAnnotatedFindings(
      "def fire(slow=None, **extra): pass\ndef glaze(): pass\ndef cool(): pass\ndef bake(): pass",
      `
        import warnings
        UNSET = object()
        def _deprecate(old, new):
            warnings.warn(f"{old} is going; use {new} instead", DeprecationWarning)
        def _removed(name):
            raise RuntimeError(name + " was removed")
        def fire(slow=UNSET, **extra):
            if slow is not UNSET:
                _deprecate("slow", "pace")
            fuel = extra.pop("fuel", None)
            if fuel is not None:
                raise TypeError("fuel is no longer supported")
        def glaze():
            _removed("glaze")
        @deprecated("Pots cool by themselves")
        def cool(): pass
        @_copy_docstring_and_deprecators(fire)
        def bake(): pass
      `,
      `
        import kiln
        kiln.fire(), kiln.bake()
        kiln.fire(slow=pace)  # warns
        kiln.fire(fuel="wood")  # breaks
        kiln.fire(fuel=None)
        kiln.glaze()  # breaks
        kiln.cool()  # warns
      `,
    );
    const expectedMessages = [
      /slow is going; use pace instead/,
      /fuel is no longer/,
      /glaze was removed/,
      /cool by themselves/,
    ];
    findings.forEach(({ message }, index) => assert.match(message, expectedMessages[index]));
  });

  it("checks arguments against dataclass fields", () =>
    assertAnnotatedFindings(
      "@dataclass\nclass Base:\n    name: str\n@dataclass\nclass Pot(Base):\n    size: int = 1\n    lid: bool = False",
      "@dataclass\nclass Base:\n    name: str\n@dataclass\nclass Pot(Base):\n    size: int = field(default=1, kw_only=True)",
      "from kiln import Pot\nPot('a', size=2)\nPot('a', 2)  # breaks\nPot('a', lid=True)  # breaks",
    ));

  it("reports a method that became a property and a property that became a method", () =>
    assertAnnotatedFindings(
      "class Pot:\n    def size(self): pass\n    @property\n    def lid(self): pass",
      "class Pot:\n    @property\n    def size(self): pass\n    def lid(self): pass",
      "import kiln\npot = kiln.Pot()\npot.size()  # breaks\npot.lid  # breaks",
    ));

  it("extracts the deprecation message from a library-defined decorator", async () => {
    const newRelease = `
      import warnings
      def going(successor):
          def decorate(function):
              def wrapper(*args, **kwargs):
                  warnings.warn(f"{function.__name__} is going; use {successor}", FutureWarning)
                  return function(*args, **kwargs)
              return wrapper
          return decorate
      @going("bake")
      def fire(): pass
    `;
    const [finding] = await assertAnnotatedFindings(
      "def fire(): pass",
      newRelease,
      "import kiln\nkiln.fire()  # warns",
    );
    assert.match(finding.message, /fire is going; use bake/);
  });

  it("ignores deprecations already present in the old version", () => {
    const release = "import warnings\ndef fire():\n    warnings.warn('old', DeprecationWarning)";
    return assertAnnotatedFindings(release, release, "import kiln\nkiln.fire()");
  });
});

describe("scanner: overrides", () => {
  it("reports an override that does not accept the new arguments", async () => {
    const [finding] = await assertAnnotatedFindings(
      "class Hook:\n    def on_heat(self, heat): pass\n    def on_cool(self): pass",
      "class Hook:\n    def on_heat(self, heat, oven): pass\n    def on_cool(self, hours=None): pass",
      `
        import kiln
        class Strict(kiln.Hook):
            def on_heat(self, degrees): pass  # breaks
            def on_cool(self): pass  # maybe
        class Loose(kiln.Hook):
            def on_heat(self, *args): pass
            def on_cool(self, **kwargs): pass
      `,
    );
    assert.equal(finding.needsEdit, true);
  });
});
