import type { Command } from "commander";
import { createIndexConsentHandler } from "../consent.js";
import { addCommand, type CommonOptions } from "../options.js";
import { print, printJson } from "../output.js";

interface OutdatedOptions extends CommonOptions {
  python?: string;
  security?: boolean;
  yes?: boolean;
}

export function registerOutdatedCommand(program: Command): void {
  addCommand(program, "outdated", "list the outdated direct dependencies by urgency, without running project code")
    .option("--python <python>", "the interpreter, as a version or a path")
    .option("--security", "add advisories from OSV, which receives the package names and versions")
    .option("-y, --yes", "consent to sending the variables in the project's index URLs, and the names for --security")
    .action(async ({ repo, json, python, security, yes }: OutdatedOptions) => {
      const { findInterpreter, planUpgrades, readProjectWithConsent } = await import("../../api/dependencies.js");
      const { confirmAdvisoryQuery, formatUpgradePlan } = await import("../upgrade-plan.js");
      const project = await readProjectWithConsent(repo, createIndexConsentHandler(yes));
      const interpreter = await findInterpreter(project, python);
      const advisoryQuery = security ? await confirmAdvisoryQuery(project, interpreter, yes) : undefined;
      const plan = await planUpgrades(project, interpreter, { advisoryQuery });
      if (json) printJson(plan);
      else print(formatUpgradePlan(plan, project.declarations.length > 0, advisoryQuery));
    });
}
