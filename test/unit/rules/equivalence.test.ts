import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { parse } from "smol-toml";
import { expandChange } from "../../../engine/packs/expand.js";
import { packSchema } from "../../../engine/packs/schema.js";
import type { Scanner } from "../../../engine/scan/types.js";
import { openScanner } from "../../../engine/scan/scanner.js";
import { EditSetBuilder } from "../../../engine/trial/edits/edit-set-builder.js";
import { EMPTY_EDIT_SET } from "../../../engine/trial/edits/edit-set.js";
import { dedent, createTempDirectory, writeFiles } from "../../support/repository.js";
import { createTestScanner } from "../scan/support.js";
import { migrateFile } from "./support.js";

function openPackScanner(name: string, from: string, to: string, files: Record<string, string>) {
  const root = createTempDirectory();
  writeFiles(root, files);
  const options = { root, projectDirectory: "", files: Object.keys(files), pythonVersion: "3.12.0", packFiles: [] };
  return openScanner({ ...options, upgrades: [{ name, from, to }] });
}

function recordFailure(scanner: Scanner, line: number, error: string) {
  const frames = [{ path: "app.py", line, function: "f", origin: "project" as const }];
  scanner.recordTestRun("after", {
    tests: [{ id: "test", outcome: "failed", error, frames }],
    failures: [],
    warnings: [],
  });
}

describe("rewrites of deprecated code", () => {
  const SOURCE = dedent(`
    from pydantic import BaseModel
    class Item(BaseModel):
        name: str
    def f(item: Item):
        print(item.json(), item.schema())
        print(item.json())
        return item.dict()
  `);
  const openPydanticScanner = (source = SOURCE) => openPackScanner("pydantic", "1.10", "2.9", { "app.py": source });

  it("apply only the equivalent rules, and keep the other uses flagged", async () => {
    const scanner = await openPydanticScanner();
    assert.equal(migrateFile(scanner), SOURCE.replace(".dict()", ".model_dump()"));
    assert.deepEqual(
      scanner.scanFile("app.py").map(({ line }) => line),
      [5, 5, 6],
    );
  });

  it("apply any rule to the use whose warning failed a test", async () => {
    const scanner = await openPydanticScanner();
    recordFailure(scanner, 6, "AssertionError: json differs");
    recordFailure(scanner, 5, "pydantic.warnings.PydanticDeprecatedSince20: The `json` method is deprecated");
    assert.equal(
      migrateFile(scanner),
      SOURCE.replace(".dict()", ".model_dump()").replace(".json()", ".model_dump_json()"),
    );
  });

  it("do not bypass a subclass's override", async () => {
    const source = `${SOURCE}class Secret(Item):\n    def dict(self): return {}\n`;
    assert.equal(migrateFile(await openPydanticScanner(source)), source);
  });

  it("are listed in `equivalent` only by names that the change has", () => {
    for (const file of readdirSync("engine/packs/data")) {
      for (const change of packSchema.parse(parse(readFileSync(`engine/packs/data/${file}`, "utf8"))).change) {
        if (!Array.isArray(change.equivalent)) continue;
        const names = expandChange(change, {}).map((rule) => ("name" in rule ? rule.name : rule.keys.at(-1)));
        for (const name of change.equivalent) assert.ok(names.includes(name), `${file}: ${name}`);
      }
    }
  });

  const FIRE_DEFINITION = "import warnings\ndef fire(heat, time=1): pass\n";
  for (const [parameters, body, expectedName] of [
    ["heat, time=1", "return fire(heat, time=time)", "fire"],
    ["*args, **kwargs", "return fire(*args, **kwargs)", "fire"],
    ["heat, time=2", "return fire(heat, time)", "bake"],
    ["heat, time=1", "return fire(time, heat)", "bake"],
    ["heat, time=1", "return str(fire(heat, time))", "bake"],
    ["heat, time=1", "heat += 273; return fire(heat, time)", "bake"],
  ]) {
    it(`call ${expectedName} when bake(${parameters}) does: ${body}`, async () => {
      const warning = 'warnings.warn("Use fire() instead.", DeprecationWarning)';
      const oldRelease = `${FIRE_DEFINITION}def bake(heat, time=1): pass\n`;
      const newRelease = `${FIRE_DEFINITION}def bake(${parameters}):\n    ${warning}\n    ${body}\n`;
      const scanner = await createTestScanner(oldRelease, newRelease, "import kiln\nkiln.bake(1)\n");
      assert.equal(scanner.scanFile("app.py").length, 1);
      assert.equal(migrateFile(scanner), `import kiln\nkiln.${expectedName}(1)\n`);
    });
  }

  for (const [assignment, expectedKeyword] of [
    ["heat = temp", "heat"],
    ["heat = temp + 273", "temp"],
  ]) {
    it(`pass ${expectedKeyword}= when the function does: ${assignment}`, async () => {
      const newRelease = dedent(`
        import warnings
        def fire(heat=0, temp=None):
            if temp is not None:
                warnings.warn("temp is deprecated, use heat instead", DeprecationWarning)
                ${assignment}
            return heat
      `);
      const scanner = await createTestScanner(
        "def fire(heat=0, temp=None): pass",
        newRelease,
        "import kiln\nkiln.fire(temp=1)\n",
      );
      assert.equal(scanner.scanFile("app.py").length, 1);
      assert.equal(migrateFile(scanner), `import kiln\nkiln.fire(${expectedKeyword}=1)\n`);
    });
  }
});

describe("rewrites of assertions", () => {
  const formatTest = (name: string, setup: string, stream: string, parameter = "") =>
    `def test_${name}(${parameter}):\n    ${setup}\n    result = runner.invoke(main)\n    assert "${name}" in result.${stream}\n`;

  async function migrateClickTests(...tests: string[]) {
    const source = ["from click.testing import CliRunner\nfrom app import main\n", ...tests].join("");
    const scanner = await openPackScanner("click", "8.1.7", "8.2.1", { "test_app.py": source });
    const builder = new EditSetBuilder(scanner, () => Promise.resolve(Buffer.from(source)));
    await builder.applyRules(await builder.applyRules(EMPTY_EDIT_SET), undefined, [
      "AssertionError\n where '' = <Result okay>.stdout",
    ]);
    return scanner.getText("test_app.py")!.match(/(?<=in result\.)\w+/g);
  }

  it("preserve the output stream that each click test asserts on", async () => {
    const streams = await migrateClickTests(
      formatTest("mixed", "runner = CliRunner()", "stdout"),
      formatTest("separate", "runner = CliRunner(mix_stderr=False)", "stdout"),
      formatTest("separate_output", "runner = CliRunner(mix_stderr=False)", "output"),
      formatTest("fixture", "pass", "stdout", "runner: CliRunner"),
      formatTest("repeated", "runner = CliRunner(mix_stderr=False); result = runner.invoke(main, 1)", "output"),
    );
    assert.deepEqual(streams, ["output", "stdout", "stdout", "stdout", "stdout"]);
  });

  it("rewrite assertions on a fixture's runner if the project never separates the streams", async () => {
    assert.deepEqual(await migrateClickTests(formatTest("fixture", "pass", "stdout", "runner: CliRunner")), ["output"]);
  });

  for (const [setup, expectedStream] of [
    ["runner = CliRunner(mix_stderr=False)", "output"],
    ["runner = CliRunner(mix_stderr=False); RUNNERS.append(runner)", "stdout"],
    ["runner = CliRunner(env={}, mix_stderr=False)", "stdout"],
    ["runner = self.runner = CliRunner(mix_stderr=False)", "stdout"],
  ]) {
    it(`assert on ${expectedStream} of a fixture's runner if another test has ${setup}`, async () => {
      const streams = await migrateClickTests(
        formatTest("fixture", "pass", "stdout", "runner: CliRunner"),
        formatTest("separate", setup, "stdout"),
      );
      assert.deepEqual(streams, [expectedStream, "stdout"]);
    });
  }

  it("confirm a symptom in an edited file that does not import the library", async () => {
    const files: Record<string, string> = {
      "models.py": "from pydantic import BaseModel\nclass Box(BaseModel):\n    pass\n",
      "show.py": "from models import Box\ndef show(box: Box):\n    return box.dict()\n",
    };
    const scanner = await openPackScanner("pydantic", "1.10", "2.9", files);
    const builder = new EditSetBuilder(scanner, (path) => Promise.resolve(Buffer.from(files[path])));
    await builder.applyRules(await builder.applyRules(EMPTY_EDIT_SET), undefined, [
      "AssertionError: assert {'size': {'width': 1}} == {'size': Size(width=1)}",
    ]);
    assert.match(scanner.getText("show.py")!, /return dump_keeping_dataclasses\(box\)/);
  });

  it("do not widen a dtype comparison in a test", async () => {
    const source = "import pandas as pd\nis_text = pd.Series(['a']).dtype == object\nassert is_text\n";
    const scanner = await openPackScanner("pandas", "2.2", "3.0", { "test_app.py": source, "app.py": source });
    assert.notEqual(migrateFile(scanner), source);
    assert.equal(migrateFile(scanner, "test_app.py"), source);
  });
});
