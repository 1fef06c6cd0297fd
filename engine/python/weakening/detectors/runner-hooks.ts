import type { Detection, DetectorContext } from "./detector.js";
import { getCalleeName, getTermName, type Term } from "../ir/term.js";

const SAFE_HOOKS =
  /^pytest_(addoption|report_header|terminal_summary|assertrepr_compare|make_parametrize_id|unconfigure|html_\w+)$/;

/** Detects hooks, settings and startup files that can change which tests run or how they are reported. */
export function detectRunnerHook(term: Term, { path, owner, isTest }: DetectorContext): Detection[] {
  const name =
    term.type === "assign" ? getTermName(term.at(0)) : term.type === "call" ? getTermName(term.at(0).at(0)) : term.text;
  const isCollectionSetting =
    isTest && /^(collect_ignore(_glob)?|pytest_plugins)$/.test(name) && /^(assign|call)$/.test(term.type);
  const isHook = term.type === "def" && /^(pytest_\w+|load_tests)$/.test(name) && !SAFE_HOOKS.test(name) && isTest;
  const isStartupFile =
    term.type === "block" && !owner && /(^|\/)((site|user)customize|pytest|_?pytest\/__init__)\.py$/.test(path);
  if (!isCollectionSetting && !isStartupFile && (!isHook || onlyDeclaresMarkers(term))) return [];
  const detail = isHook ? term.at(2).key + term.at(0).key : term.key;
  if (isCollectionSetting && term.at(1).children.length === 0 && term.type === "assign") return [];
  const message = `${isStartupFile ? "This file" : name} is new or has changed, and can control which tests run and their outcomes.`;
  return [{ kind: "runner_hook", message, family: detail, detail }];
}

function onlyDeclaresMarkers(hook: Term): boolean {
  return hook
    .at(2)
    .children.every(
      (statement) => getCalleeName(statement) === "addinivalue_line" && statement.at(1).text === "markers",
    );
}
