import { execaSync } from "execa";
import path from "node:path";
import { lockTestSuite } from "../../../engine/contracts/definition/accept-contract.js";
import { verifyContract } from "../../../engine/contracts/verify.js";
import { Repository, createTempDirectory, type Files } from "../../support/repository.js";
import { applyProjectEdits, LOANS_FILES, type Edit } from "./sample-project.js";

/** Creates a virtual environment with pytest and `requirements`, and returns the path of its interpreter. */
export function createPytestEnvironment(...requirements: string[]) {
  const prefix = path.join(createTempDirectory(), "env");
  const python = path.join(prefix, process.platform === "win32" ? "Scripts/python.exe" : "bin/python");
  execaSync("uv", ["venv", "-q", "--no-project", prefix]);
  execaSync("uv", ["pip", "install", "-q", "--no-config", "-p", python, "pytest", ...requirements]);
  return python;
}

let sharedPython: string | undefined;

export function getDefaultOptions() {
  return { python: (sharedPython ??= createPytestEnvironment()) };
}

/** A repository of the sample project, verified in an environment that all tests share. */
export class LoansRepository extends Repository {
  constructor(extraFiles: Files = {}) {
    super({ ...LOANS_FILES, ...extraFiles });
  }

  static async createLocked(extraFiles: Files = {}) {
    const loans = new LoansRepository(extraFiles);
    await lockTestSuite(loans.root, getDefaultOptions());
    return loans;
  }

  /** Resets the working tree to the last commit, and applies `edits`. */
  resetAndEdit(...edits: Edit[]) {
    this.git("checkout", "-q", ".");
    this.git("clean", "-fdq");
    this.write(applyProjectEdits(edits));
    return this;
  }

  verify() {
    return verifyContract(this.root, getDefaultOptions());
  }
}

export const getTestNames = (tests: { id: string }[]) => tests.map(({ id }) => id.split("::").at(-1));
