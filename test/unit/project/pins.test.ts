import * as fc from "fast-check";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import type { Declaration } from "../../../engine/project/types.js";
import { addPin, updatePin, removeExtras, renamePin, writePins, type PinEdit } from "../../../engine/project/pins.js";
import { readProject } from "../../../engine/project/project.js";
import { createRequirement } from "../../../engine/project/requirements/requirement.js";
import { updateSpecifier } from "../../../engine/project/requirements/specifier-edits.js";
import { satisfiesSpecifier } from "../../../engine/project/requirements/versions.js";
import { getPropertyOptions } from "../../support/property.js";
import { createTestProject } from "./support.js";

async function applyPinEdits(
  name: string,
  content: string | Buffer,
  createEdits: (declaration: Declaration) => PinEdit[],
) {
  const project = await createTestProject({ [name]: Buffer.from(content) });
  await writePins(
    project,
    project.declarations.filter((candidate) => candidate.name === "tally-lib").flatMap(createEdits),
  );
  return { bytes: readFileSync(path.join(project.root, name)), project };
}

describe("pin edits", () => {
  for (const [text, dialect, to, expected, expectedWithRaisedBound] of [
    ["== 1.0", "pep440", "2.1.3", "== 2.1.3", "== 2.1.3"],
    [">=1.0", "pep440", "2.1.3", ">=1.0", ">=2.1.3"],
    [">=1.0, <2.0", "pep440", "2.1.3", ">=1.0, <3.0", ">=2.1.3, <3.0"],
    ["<1.12", "pep440", "2.1.3", "<2.2", ">=2.1.3,<2.2"],
    ["==1.4.*", "pep440", "2.1.3", "==2.1.*", "==2.1.*"],
    [">1,!=2.1.3,<=2.2", "pep440", "2.1.3", ">1,<=2.2", ">=2.1.3,<=2.2"],
    ["~=1.4", "pep440", "2.1.3", ">=1.4,<3", "~=2.1"],
    ["", "pep440", "2.1.3", "", ">=2.1.3"],
    ["^0.4", "poetry", "0.9.1", ">=0.4,<0.10", "^0.9.1"],
    ["1.0", "poetry", "2.1.3", "2.1.3", "2.1.3"],
    ["^1 || ^2", "poetry", "3.0", "^1 || ^2 || ^3.0", "^3.0"],
    ["3.11", "bare", "3.13.0", "3.13", "3.13"],
  ] as const) {
    it(`updates ${JSON.stringify(text)} to allow ${to} as ${JSON.stringify(expected)}`, () => {
      const getUpdatedSpecifier = (raiseLowerBound: boolean) =>
        updateSpecifier({ text, dialect }, { to, raiseLowerBound, published: true });
      assert.deepEqual([getUpdatedSpecifier(false), getUpdatedSpecifier(true)], [expected, expectedWithRaisedBound]);
    });
  }

  it("changes only the specifier, in any format, layout and encoding", async () => {
    const version = fc.array(fc.nat(12), { minLength: 2, maxLength: 3 }).map((numbers) => numbers.join("."));
    const space = fc.constantFrom("", " ", "  ");
    const clause = fc.tuple(fc.constantFrom("==", ">=", "<", "<=", "~=", "!=", ">"), space, version);
    const input = fc.record({
      specifier: fc
        .array(
          clause.map((parts) => parts.join("")),
          { minLength: 1, maxLength: 3 },
        )
        .map((clauses) => clauses.join(", ")),
      name: fc.constantFrom("tally-lib", "Tally_Lib", "tally.lib"),
      extras: fc.constantFrom("", "[fast]", " [a, b]"),
      marker: fc.constantFrom("", "; os_name != 'none'", " ; python_version>='3'"),
      comment: fc.constantFrom("", "  # tally-lib==1.0", " # 🙂 déjà vu"),
      gap: space,
      newline: fc.constantFrom("\n", "\r\n"),
      encoding: fc.constantFrom("utf8", "bom", "utf16le"),
      file: fc.constantFrom("requirements.txt", "pyproject.toml", "setup.cfg", "setup.py", "Pipfile"),
      to: version,
      raiseLowerBound: fc.boolean(),
    });
    const property = fc.asyncProperty(
      input,
      async ({ specifier, name, extras, marker, comment, gap, file, ...options }) => {
        const line = `${name}${extras}${gap}\0${marker}`;
        const template = {
          "requirements.txt": `# 🙂\ntally-library==1.0\n${line}${comment}\n\nsix==1.0`,
          "pyproject.toml": `[project] # 🙂\nname = "a"\nversion = "1.0"\ndependencies = [\n  "${line}",${comment}\n  'six==1.0']\n`,
          "setup.cfg": `[metadata]\nname = 🙂\n[options]\ninstall_requires =\n\tsix==1.0\n\t${line}${comment}\n`,
          "setup.py": `# 🙂\nsetup(version="1.0", install_requires=["six==1.0", "${line}",${comment}\n])\n`,
          Pipfile: `[packages] # 🙂\n"${name}" = { extras = ["a"], version = "\0" }${comment}\nsix = "==1.0"\n`,
        }[file].replaceAll("\n", options.newline);
        const encodeManifest = (specifierText: string) =>
          Buffer.from(
            (options.encoding === "utf8" ? "" : "\ufeff") + template.replace("\0", specifierText),
            options.encoding === "utf16le" ? "utf16le" : "utf8",
          );

        const { bytes, project } = await applyPinEdits(file, encodeManifest(specifier), (declaration) =>
          updatePin(declaration, options),
        );
        const updatedDeclaration = (await readProject(project)).declarations.find(
          (candidate) => candidate.name === "tally-lib",
        )!;
        assert.ok(satisfiesSpecifier(updatedDeclaration.specifier, options.to), updatedDeclaration.specifier);
        assert.deepEqual(bytes, encodeManifest(updatedDeclaration.specifierText!.text));
        if (!options.raiseLowerBound && satisfiesSpecifier(specifier, options.to))
          assert.deepEqual(bytes, encodeManifest(specifier));
      },
    );
    await fc.assert(property, getPropertyOptions(200));
  });

  it("writes in the file's declared encoding and skips the file if other bytes would change", async () => {
    for (const [header, version] of [
      ["# coding: latin-1\n", "2.0"],
      ["", "1.0"],
    ]) {
      const encodeFile = (pinnedVersion: string) =>
        Buffer.from(`${header}# déjà\ntally-lib==${pinnedVersion}\n`, "latin1");
      const { bytes } = await applyPinEdits("requirements.txt", encodeFile("1.0"), (declaration) =>
        updatePin(declaration, { to: "2.0", raiseLowerBound: false }),
      );
      assert.deepEqual(bytes, encodeFile(version));
    }
  });

  for (const [file, before, after] of [
    ["requirements.txt", "tally-lib  # sums\r\nsix", "tally-lib  # sums\r\ncoil>=2\r\nsix"],
    ["pyproject.toml", "[dependency-groups]\na = ['tally-lib']", "[dependency-groups]\na = ['tally-lib', 'coil>=2']"],
    [
      "setup.py",
      'setup(install_requires=[\n\t"tally-lib", # sums\n])',
      'setup(install_requires=[\n\t"tally-lib", # sums\n\t"coil>=2",\n])',
    ],
    [
      "setup.cfg",
      "[options]\ninstall_requires = tally-lib\n",
      "[options]\ninstall_requires = tally-lib\n    coil>=2\n",
    ],
    ["Pipfile", '[packages]\ntally-lib = "*"\n', '[packages]\ntally-lib = "*"\ncoil = ">=2"\n'],
  ]) {
    it(`adds a requirement in the syntax of ${file}`, async () => {
      const { bytes } = await applyPinEdits(file, before, (declaration) =>
        addPin(declaration, createRequirement("coil", ">=2")),
      );
      assert.equal(bytes.toString(), after);
    });
  }

  it("renames a package and removes an extra", async () => {
    const renamed = await applyPinEdits("requirements.txt", "Tally_Lib>=1,<2  # sums\n", (declaration) =>
      renamePin(declaration, "abacus", "5.0"),
    );
    assert.equal(renamed.bytes.toString(), "abacus>=5.0  # sums\n");
    for (const lineEnding of ["\n", "\r\n", ""]) {
      const lastLineResult = await applyPinEdits(
        "requirements.txt",
        `first\ntally-lib==1${lineEnding}`,
        (declaration) => renamePin(declaration, "abacus", "5.0"),
      );
      assert.equal(lastLineResult.bytes.toString(), `first\nabacus==5.0${lineEnding}`);
    }
    const withoutExtra = await applyPinEdits("requirements.txt", "tally-lib[a]==1\ntally-lib[a, b]\n", (declaration) =>
      removeExtras(declaration, ["a"]),
    );
    assert.equal(withoutExtra.bytes.toString(), "tally-lib==1\ntally-lib[b]\n");
  });
});
