import { execaSync } from "execa";
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { runTests } from "../../../engine/test-runs/run.js";
import { startPostgres, type PostgresServer } from "../../support/postgres.js";
import { skipTest } from "../../support/prerequisites.js";
import { createTempDirectory, type Files } from "../../support/repository.js";
import { closeCopies, getTestEnvironment, getOutcomesByName, createRunRequest } from "./support.js";

const TESTS = `
  from django.db import connection
  from django.test import TestCase

  class FirstTests(TestCase):
      def test_first(self):
          assert connection.introspection.table_names() == []

  class SecondTests(TestCase):
      def test_second(self):
          assert connection.introspection.table_names() == []
`;
const ALL_PASSED = { test_first: "passed", test_second: "passed" };
const DJANGO_COMMAND = "python -m django test --settings=settings";

describe("Django test databases", () => {
  const pluginDirectory = createTempDirectory();
  let server: PostgresServer | undefined;

  async function runSuite(command: string, database: object, files: Files = {}) {
    const settings = `DATABASES = {"default": ${JSON.stringify(database)}}\n`;
    const sitecustomize = `import sys\nsys.path.append(${JSON.stringify(pluginDirectory)})\n`;
    const project = {
      "settings.py": settings,
      "test_shop.py": TESTS,
      "site/sitecustomize.py": sitecustomize,
      ...files,
    };
    return getOutcomesByName(await runTests(await createRunRequest(project, `PYTHONPATH=site ${command}`)));
  }

  function getPostgresSettings({ port }: PostgresServer) {
    return {
      ENGINE: "django.db.backends.postgresql",
      NAME: "shop",
      USER: "tester",
      HOST: "127.0.0.1",
      PORT: port,
    };
  }

  function assertServerUnchanged(server: PostgresServer) {
    const names = server.runQuery("postgres", "SELECT datname FROM pg_database WHERE datname LIKE 'test%' ORDER BY 1");
    assert.deepEqual(names.split(/\s+/), ["test_shop", "test_shop_1", "test_shop_gw0"]);
    for (const name of names.split(/\s+/)) assert.equal(server.runQuery(name, "SELECT * FROM customer"), "7");
  }

  before(async () => {
    const installArgs = ["pip", "install", "-q", "--no-config", "--no-deps", "-p", getTestEnvironment().python];
    execaSync("uv", [
      ...installArgs,
      "--target",
      pluginDirectory,
      "pytest-django",
      "psycopg",
      "psycopg-binary",
      "typing-extensions",
    ]);
    server = await startPostgres();
    if (!server) return;
    server.runQuery("postgres", "CREATE DATABASE test_shop");
    server.runQuery("test_shop", "CREATE TABLE customer AS SELECT 7 AS id");
    for (const suffix of ["1", "gw0"])
      server.runQuery("postgres", `CREATE DATABASE test_shop_${suffix} TEMPLATE test_shop`);
  });
  after(() => server?.stop());
  afterEach(closeCopies);

  for (const command of [
    `${DJANGO_COMMAND} --keepdb --parallel 2`,
    `${DJANGO_COMMAND} --noinput`,
    "python -m pytest -p pytest_django.plugin --ds=settings --reuse-db",
    "python -m pytest -p pytest_django.plugin -p xdist.plugin --ds=settings --reuse-db --create-db -n 1",
  ]) {
    it(`creates and drops a separate PostgreSQL database: ${command}`, async function () {
      if (!server) skipTest(this, "PostgreSQL");
      assert.deepEqual(await runSuite(command, getPostgresSettings(server)), ALL_PASSED);
      assertServerUnchanged(server);
    });
  }

  it("drops the PostgreSQL database after a crash", async function () {
    if (!server) skipTest(this, "PostgreSQL");
    const files = { "test_shop.py": TESTS.replace(/assert .*/, "import os; os._exit(9)") };
    assert.equal((await runSuite(DJANGO_COMMAND, getPostgresSettings(server), files)).test_first, "crashed");
    assertServerUnchanged(server);
  });

  it("does not overwrite the user's SQLite file", async () => {
    const file = path.join(createTempDirectory(), "reference.db");
    writeFileSync(file, "reference data");
    const database = { ENGINE: "django.db.backends.sqlite3", NAME: file, TEST: { NAME: file } };
    assert.deepEqual(await runSuite(`${DJANGO_COMMAND} --keepdb`, database), ALL_PASSED);
    assert.equal(readFileSync(file, "utf8"), "reference data");
  });
});
