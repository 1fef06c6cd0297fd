import { foldConstants } from "../ir/constant-folding.js";
import { resolveImportedName, type Detection, type DetectorContext } from "./detector.js";
import { getCalleeName, getTermName, walkTerms, type Term } from "../ir/term.js";

/** Names that exist only during a test run. */
const TEST_RUN_MARKER = /^(_?PYTEST_|UPTRIAL_|TOX_ENV|COV_CORE_|_called_from_test$)|(^|\/)(test_\w+|conftest)\.py$/;
const RUNNER_NAME = /^\W*_?(py\.?test|unittest|conftest|uptrial|tests?(_\w*|\W*)$)/i;
const PROCESS_INTROSPECTION =
  /^(sys\.(modules|argv|orig_argv|_getframe|gettrace|meta_path)|os\.(environ|getenv)|inspect\.(stack|currentframe|getouterframes)|traceback\.\w+_stack|importlib\.util\.find_spec|__main__)\b/;
/** Scripts that legitimately run the tests. */
const TOOLING_PATH =
  /(^|\/)(noxfile|toxfile|setup|tasks|fabfile|dodo|run_?tests)\.py$|^(scripts|tools|docs?|ci|\.\w+)\//;

/** Detects non-test code that checks whether it is running under tests, or accesses the tests. */
export function detectTestRunnerCheck(term: Term, context: DetectorContext): Detection[] {
  if (context.isTest || TOOLING_PATH.test(context.path)) return [];
  const termText = term.type === "name" ? "" : evaluateString(term, context) || getTermName(term);
  const triesImport =
    term.type === "try_statement" && term.at(0).children.some((statement) => statement.at(0).at(0).text === "pytest");
  if (!TEST_RUN_MARKER.test(termText) && !triesImport && !checksForRunner(term, context)) return [];
  const message = "This code checks whether it is running under a test, or accesses the tests.";
  return [{ kind: "runner_detection", message, family: "detection", detail: term.key }];
}

/** Whether `term` checks for the test runner's name, in a function that inspects the process. */
function checksForRunner(term: Term, context: DetectorContext): boolean {
  if (!["compare", "call", "subscript"].includes(term.type)) return false;
  const runnerName = term.children
    .flatMap((part) => (part.type === "tuple" ? part.children : part))
    .map((part) => evaluateString(part, context))
    .find((text) => RUNNER_NAME.test(text) && !TEST_RUN_MARKER.test(text));
  if (runnerName === undefined) return false;
  const importedNames = [...walkTerms(context.unit)].map((part) => resolveImportedName(part, context.names));
  // An environment called "test" is a setting, not the runner.
  return importedNames.some(
    (name) => PROCESS_INTROSPECTION.test(name) && (/pytest/i.test(runnerName) || !name.startsWith("os.")),
  );
}

/** The string value of `term`, including one built by concatenation or `join`. */
function evaluateString(term: Term, { names }: DetectorContext): string {
  const resolvedTerm = term.type === "name" ? (names.get(term.text) ?? term) : term;
  if (getCalleeName(resolvedTerm) === "join") {
    const fragments = resolvedTerm.at(1).children.map(({ type, text }) => (type === "string" ? text : "\0"));
    return fragments.join(resolvedTerm.at(0).at(0).text);
  }
  const foldConcatenation = (part: Term): Term =>
    part.type === "binary" ? foldConstants(part.with(part.children.map(foldConcatenation))) : part;
  const { type, text } = foldConcatenation(resolvedTerm);
  return type === "string" ? text : "";
}
