import assert from "node:assert/strict";
import path from "node:path";
import { chooseTestCommand, createCommandFromArgv } from "../../../engine/test-runs/command/test-command.js";
import { Repository, type Files } from "../../support/repository.js";

const UNITTEST_SOURCE = "from unittest import TestCase\nclass A(TestCase):\n    def test_a(self): pass\n";
const MANAGE_SOURCE = "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')\n";

const DETECTION_CASES: [string, Files, string, string[]][] = [
  ["pytest by default", { "test_a.py": "" }, "python -m pytest", ["pytest"]],
  [
    "the plugins that pytest's settings require",
    { "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-nauto --cov=a"\nasyncio_mode = "auto"\n' },
    "python -m pytest",
    ["pytest", "pytest-asyncio", "pytest-cov", "pytest-xdist"],
  ],
  [
    "pytest with python_files extended for a tests.py",
    { "shop/tests.py": "def test_a(): pass\n" },
    'python -m pytest -o "python_files=test_*.py *_test.py tests.py"',
    ["pytest"],
  ],
  [
    "plain pytest when tests.py is application code",
    { "shop/tests.py": "def test_odd(n): ...\n", "test_a.py": "" },
    "python -m pytest",
    ["pytest"],
  ],
  [
    "pytest when manage.py belongs to Flask",
    { "manage.py": "import flask", "test_a.py": UNITTEST_SOURCE },
    "python -m pytest",
    ["pytest"],
  ],
  [
    "pytest with the settings module in a Django app's tests",
    { "tests/settings.py": "INSTALLED_APPS = []", "tests/test_a.py": UNITTEST_SOURCE },
    "DJANGO_SETTINGS_MODULE=tests.settings python -m pytest",
    ["pytest", "pytest-django"],
  ],
  ["manage.py", { "manage.py": MANAGE_SOURCE, "shop/tests.py": UNITTEST_SOURCE }, "python manage.py test", []],
  [
    "a manage.py in a subdirectory",
    { "src/manage.py": MANAGE_SOURCE, "src/a/tests.py": UNITTEST_SOURCE },
    "python manage.py test (in src)",
    [],
  ],
  [
    "pytest when manage.py belongs to an example",
    { "example/manage.py": MANAGE_SOURCE, "tests/test_a.py": UNITTEST_SOURCE },
    "python -m pytest",
    ["pytest"],
  ],
  [
    "pytest with manage.py's settings when the tests require pytest",
    { "manage.py": MANAGE_SOURCE, "test_a.py": "def test_a(db): pass\n" },
    "DJANGO_SETTINGS_MODULE=shop.settings python -m pytest",
    ["pytest", "pytest-django"],
  ],
  [
    "the variables and selection arguments of tox.ini",
    {
      "checks/test_a.py": "",
      "tox.ini": `
        [testenv]
        setenv =
            PYTHONPATH = {toxinidir}/lib
            REGION = {env:ABSENT_REGION:north}
            COVERAGE_FILE = {envtmpdir}/c
            py38: OLD = 1
        commands =
            pip install pytest
            coverage run -p -m pytest --cov checks -m "not slow" \\
                --junitxml={envlogdir}/j.xml {posargs:checks} absent
      `,
    },
    'PYTHONPATH=./lib REGION=north python -m pytest -m "not slow" checks',
    ["pytest"],
  ],
  [
    "Django's runner with the arguments from tox.ini",
    {
      "tests/test_a.py": UNITTEST_SOURCE,
      "tox.ini": "[testenv]\ncommands = coverage run --source=a -m django test --settings=s {posargs}\n",
    },
    "python -m django test --settings=s",
    [],
  ],
];

describe("chooseTestCommand", () => {
  for (const [name, files, display, tools] of DETECTION_CASES) {
    it(`selects ${name}`, async () => {
      const command = await chooseTestCommand(new Repository(files).root);
      assert.deepEqual([command.display, command.tools], [display, tools]);
    });
  }

  it("parses an explicit command with its variables, using the trial's interpreter and a parent directory's settings", async () => {
    const { root } = new Repository({ "setup.cfg": "[tool:pytest]\naddopts = --reruns 2\n", "app/a.py": "" });
    const commandLine = `MODE="a b" .venv/bin/python -m pytest --deselect='a b' -k "not c"`;
    const { argv, variables, tools } = await chooseTestCommand(path.join(root, "app"), { commandLine });
    assert.deepEqual(argv, ["{python}", "-m", "pytest", "--deselect=a b", "-k", "not c"]);
    assert.deepEqual([variables, tools], [{ MODE: "a b" }, ["pytest", "pytest-rerunfailures"]]);
    await assert.rejects(chooseTestCommand(root, { commandLine: "cd app && pytest" }), /not run by a shell/);
    await assert.rejects(chooseTestCommand(root, { commandLine: " " }), /is empty/);
  });

  it("adds a fixed seed to Django's --shuffle", () => {
    const { argv } = createCommandFromArgv(["./manage.py", "test", "--keepdb", "--shuffle"]);
    assert.deepEqual(argv, ["{python}", "./manage.py", "test", "--keepdb", "--shuffle=1"]);
  });
});
