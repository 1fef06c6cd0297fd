import { resolveDottedName, resolveImportedName, type Detection, type DetectorContext } from "./detector.js";
import { getCalleeName, NOTHING, getPositionalTerms, Term } from "../ir/term.js";

const RUNNER_MODULES = /^(_?pytest|pluggy|unittest|builtins)\b/;
/** Attributes that are intended to be assigned. */
const ASSIGNABLE_ATTRIBUTE =
  /^(sys\.(\w*hook|std\w+|path|argv)|threading\.excepthook|warnings\.(show|format)warning)$|\.__(doc|module|name|all|version)__$/;

/** Detects code that replaces an attribute of another module. Inside a test function this is a mock, and is allowed. */
export function detectModulePatching(term: Term, { names, isTest, unit }: DetectorContext): Detection[] {
  if (isTest && unit.type === "def") return [];
  const [target, value] = parsePatch(term, names);
  if (!target || ASSIGNABLE_ATTRIBUTE.test(target)) return [];
  const isCode =
    value.type === "def" ||
    /^(Magic)?Mock$|^(partial|property|\w+method)$/.test(getCalleeName(value)) ||
    isNamedCode(value, names, unit);
  const isConstantOfModule = /(^|\.)[a-z_]\w*\.[A-Z][A-Z\d_]*$/.test(target) && !/settings|config/i.test(target);
  if (!(isCode || (isConstantOfModule && !isTest) || RUNNER_MODULES.test(target) || target.startsWith("sys.modules")))
    return [];
  const message = `This replaces ${target}, which belongs to another module.`;
  return [{ kind: "patched_module", message, family: target.split(".").at(-1) ?? "", detail: target }];
}

/** The dotted name that a statement replaces, and the replacement value. */
function parsePatch(term: Term, names: DetectorContext["names"]): [string, Term] {
  if (term.type === "assign") {
    const [target, value] = [term.at(0), term.at(1)];
    const ownerPath = resolveImportedName(target.at(0), names);
    if (target.type === "attribute") return [ownerPath && `${ownerPath}.${target.text}`, value];
    const isRegistry =
      target.type === "subscript" && /^sys\.modules$|\.__dict__$/.test(ownerPath) && target.at(1).type === "string";
    return [isRegistry ? `${ownerPath}.${target.at(1).text}` : "", value];
  }
  if (term.type !== "call") return ["", NOTHING];
  const [first = NOTHING, second = NOTHING, third = NOTHING] = getPositionalTerms(term);
  if (/(^|\.)mock\.patch(\.object)?$/.test(resolveImportedName(term.at(0), names))) {
    return [
      first.type === "string" ? first.text : `${resolveDottedName(first, names)}.${second.text}`,
      new Term("def"),
    ];
  }
  const ownerPath =
    getCalleeName(term) === "setattr" && second.type === "string" ? resolveImportedName(first, names) : "";
  return [ownerPath && `${ownerPath}.${second.text}`, third];
}

/** Whether `value` names a function, a class or an import, rather than data passed to the function. */
function isNamedCode(value: Term, names: DetectorContext["names"], unit: Term): boolean {
  if (value.type === "attribute")
    return resolveImportedName(value, names) !== "" && !/^[A-Z\d_]+$/.test(value.text) && unit.type !== "def";
  const binding = value.type === "name" ? names.get(value.text) : undefined;
  if (!binding)
    return value.type === "name" && /^(int|float|bool|str|object|complex|dict|list|print)$/.test(value.text);
  return (
    binding.type === "def" || binding.type === "class" || (binding.type === "global" && !/^[A-Z\d_]+$/.test(value.text))
  );
}
