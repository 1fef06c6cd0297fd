import type { Rule } from "../packs/types.js";
import type { ApiChange, ScanFinding, ReleaseApiPair, Scanner } from "../scan/types.js";
import { getLastSegment } from "../scan/patterns/name-resolution.js";
import { findKeywordParameter } from "../python/semantics/signature.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import { parseReplacementName, isNoEffectMessage } from "./derived/deprecation-message.js";
import { findDefinition, findForwardingCall, forwardsParameters, listEffects } from "./derived/forwarding.js";
import { findApiSymbol, findReplacementName, type SymbolApiChange } from "./derived/replacement-symbol.js";

/** Code that is only deprecated still works, so it is rewritten only if the rewrite is known to preserve behavior. */
export function isRewriteAllowed(scanner: Scanner, finding: ScanFinding, rule: Rule | undefined): boolean {
  const { change, severity, hasFailed, library, symbol } = finding;
  // A removed name that only type checkers read has the severity `deprecated`.
  if (severity === "breaking" || hasFailed || rule?.severity === "breaking" || change?.kind === "removed") return true;
  // A call of the new name would bypass the project's override of the old one.
  if (scanner.definesMember(getLastSegment(symbol))) return false;
  if (rule) return rule.isEquivalent;
  const releases = scanner.getReleases(library);
  if (!change || !releases) return false;
  return change.kind === "keyword" ? isKeywordEquivalent(releases, change) : isNameEquivalent(releases, change);
}

/**
 * Whether, in the new release, the deprecated name aliases its replacement or only warns and forwards the call to it.
 */
function isNameEquivalent(releases: ReleaseApiPair, change: SymbolApiChange): boolean {
  const replacementName = findReplacementName(releases, change);
  const deprecated = findApiSymbol(releases.to, change.name);
  const replacement = replacementName === undefined ? undefined : findApiSymbol(releases.to, replacementName);
  if (!deprecated || !replacement) return false;
  if (deprecated.name === replacement.name) return true;
  const forwardingCall = findForwardingCall(deprecated);
  if (!forwardingCall) return false;
  const { call, callee, moduleName } = forwardingCall;
  const callsReplacement = change.isMember
    ? callee.replace(/^(?:self|cls)\./, ".") === `.${getLastSegment(replacementName ?? "")}`
    : findApiSymbol(releases.to, `${moduleName}.${callee}`)?.name === replacement.name;
  return callsReplacement && forwardsParameters(call, deprecated.parameters, replacement.parameters);
}

/** Whether the function reads the keyword only to warn, and to copy it to the keyword that replaces it. */
function isKeywordEquivalent({ to }: ReleaseApiPair, change: Extract<ApiChange, { kind: "keyword" }>): boolean {
  const { name, keyword, libraryMessage: message = "", renamedTo } = change;
  const api = findApiSymbol(to, name);
  const definition = findDefinition(api?.kind === "class" ? findApiSymbol(to, `${name}.__init__`) : api);
  const body = definition?.module.getBody(definition.node);
  if (!body || !api?.parameters?.some((parameter) => parameter.name === keyword)) return false;
  const replacement = parseReplacementName(message) ?? renamedTo;
  const readsKeyword = (node: SyntaxNode): boolean =>
    node.descendantsOfType("identifier").some(({ text }) => text === keyword);
  const [guard, ...otherStatements] = listEffects(body).filter(readsKeyword);
  if (guard?.type !== "if_statement" || otherStatements.length > 0 || guard.childForFieldName("alternative"))
    return false;
  const effects = listEffects(guard.childForFieldName("consequence")).map(({ text }) => text.replace(/\s/g, ""));
  if (replacement === undefined) return effects.length === 0 && isNoEffectMessage(message);
  // Under `if keyword:`, a falsy argument is ignored, and would take effect under the new name.
  const condition = guard.childForFieldName("condition")?.text;
  const defaultValue = findKeywordParameter(api.parameters, keyword)?.default;
  return condition === `${keyword} is not ${defaultValue}` && effects.join() === `${replacement}=${keyword}`;
}
