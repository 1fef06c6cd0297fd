import assert from "node:assert/strict";
import { isSecretVariable } from "../../../engine/system/sandbox/credentials.js";
import { createSeatbeltArguments } from "../../../engine/system/sandbox/seatbelt.js";
import type { AccessRule } from "../../../engine/system/sandbox/types.js";

describe("isSecretVariable", () => {
  it("selects secrets by name, and index URLs by their login", () => {
    const variables = {
      GITHUB_TOKEN: "fake",
      PGPASSWORD: "fake",
      SSH_AUTH_SOCK: "/tmp/agent",
      PIP_INDEX_URL: "https://user:fake@example.invalid/simple",
      UV_INDEX: "https://example.invalid/simple",
      DATABASE_URL: "postgresql://user:fake@localhost/shop",
      GIT_CONFIG_KEY_0: "safe.directory",
      SKIP_AUTH: "true",
      TOKENIZERS_PARALLELISM: "4",
      PWD: "/shop",
    };
    assert.deepEqual(
      Object.entries(variables).flatMap(([name, value]) => (isSecretVariable(name, value) ? name : [])),
      ["GITHUB_TOKEN", "PGPASSWORD", "SSH_AUTH_SOCK", "PIP_INDEX_URL"],
    );
  });
});

(process.platform === "win32" ? describe.skip : describe)("createSeatbeltArguments", () => {
  it("orders the rules from general to specific, and keeps paths out of the profile", () => {
    const checkout = '/private/tmp/work/a") (allow default) ("';
    const rules: AccessRule[] = [
      { access: "write", path: "/private/tmp" },
      { access: "hide", path: "/Users/me/.ssh" },
      { access: "read", path: checkout },
    ];
    const [option, profile, ...parameters] = createSeatbeltArguments({ rules, hasNetwork: true });
    assert.equal(option, "-p");
    assert.deepEqual(
      profile.split("\n").filter((line) => /file-write|version/.test(line) && !line.includes("/dev/")),
      [
        "(version 1)",
        "(deny file-write*)",
        '(allow file-write* (subpath (param "PATH_0")))',
        '(deny file-read-data file-write* (subpath (param "PATH_1")))',
        '(deny file-write* (subpath (param "PATH_2")))',
        '(deny file-write-unlink (literal (param "PATH_3")))',
      ],
    );
    assert.deepEqual(parameters, [
      ...["-D", "PATH_0=/private/tmp", "-D", "PATH_1=/Users/me/.ssh"],
      ...["-D", `PATH_2=${checkout}`, "-D", "PATH_3=/private/tmp/work", "--"],
    ]);
  });
});
