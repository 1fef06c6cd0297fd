import type { Predicate } from "../types.js";
import {
  createCallCountTerm,
  flattenClassUnion,
  parseComparison,
  createRegexPredicate,
  createNearPredicate,
  createPredicate,
  parseCondition,
  parseTolerance,
} from "./predicates.js";
import {
  findArgumentTerm,
  createAttributeTerm,
  getCalleeName,
  createCallTerm,
  negateTerm,
  NONE,
  NOTHING,
  createNumberTerm,
  getPositionalTerms,
  getReceiverTerm,
  Term,
} from "../ir/term.js";

const OPERATORS: [RegExp, string][] = [
  [/^assert(Equals?|(List|Dict|Set|Tuple|Sequence|MultiLine)Equal|_equal|_array_equal)$/, "=="],
  [/^assertNotEquals?$/, "!="],
  [/^assertIs$/, "is"],
  [/^assertIsNot$/, "is not"],
  [/^assertIn$/, "in"],
  [/^assertNotIn$/, "not in"],
  [/^assertGreater$/, ">"],
  [/^assertGreaterEqual$/, ">="],
  [/^assertLess$/, "<"],
  [/^assertLessEqual$/, "<="],
];
const MESSAGE_KEYWORDS = ["msg", "err_msg", "msg_prefix", "obj", "verbose"];

/**
 * The predicates asserted by a call of a unittest, mock or library assertion function; undefined for any other call.
 */
export function parseAssertionCall(call: Term): Predicate[] | undefined {
  const name = getCalleeName(call).replace(/^assertQuerysetEqual$/, "assertQuerySetEqual");
  const first = findArgumentTerm(call, 0, "first", "expr", "obj", "member", "actual") ?? NOTHING;
  const second = findArgumentTerm(call, 1, "second", "cls", "container", "desired") ?? NOTHING;
  const receiver = getReceiverTerm(call.at(0));
  if (name === "match" && receiver.type === "raised")
    return [createRegexPredicate(createCallTerm("str", receiver), first)];
  if (!/^_?assert(?:[A-Z_]|$)/.test(name)) return undefined;
  const operator = OPERATORS.find(([pattern]) => pattern.test(name))?.[1];
  if (operator) return parseComparison(operator, first, second);
  switch (name) {
    case "assertTrue":
    case "assert_":
      return parseCondition(first);
    case "assertFalse":
      return parseCondition(negateTerm(first));
    case "assertIsNone":
      return parseComparison("is", first, NONE);
    case "assertIsNotNone":
      return parseComparison("is not", first, NONE);
    case "assertIsInstance":
      return parseCondition(createCallTerm("isinstance", first, second));
    case "assertNotIsInstance":
      return parseCondition(negateTerm(createCallTerm("isinstance", first, second)));
    case "assertRegex":
    case "assertRegexpMatches":
      return [createRegexPredicate(first, second)];
    case "assertCountEqual":
    case "assertItemsEqual":
      return parseComparison("==", createCallTerm("sorted", first), createCallTerm("sorted", second));
    case "assertAlmostEqual":
    case "assertAlmostEquals":
      return [
        createNearPredicate(first, second, computeDecimalTolerance(call, findArgumentTerm(call, 2, "places"), 7)),
      ];
    case "assert_almost_equal":
    case "assert_array_almost_equal":
      return [
        createNearPredicate(first, second, computeDecimalTolerance(call, findArgumentTerm(call, 2, "decimal"), 7)),
      ];
    case "assert_allclose": {
      const relative = parseTolerance(findArgumentTerm(call, 2, "rtol"), 1e-7);
      return [
        createNearPredicate(first, second, {
          relative,
          absolute: parseTolerance(findArgumentTerm(call, 3, "atol"), 0),
        }),
      ];
    }
    default:
      return parseMockAssertion(name, receiver, call) ?? [parseUnknownAssertion(name, call)];
  }
}

/** Recognizes a call that expects an exception or a warning, from its `with` block or from a callable argument. */
export function parseRaisesCall(call: Term): { relation: "raises" | "warns"; ownArgumentCount: number } | undefined {
  const name = getCalleeName(call);
  const isPytest = call.at(0).text.startsWith("pytest.") && /^(raises|warns|deprecated_call)$/.test(name);
  if (!isPytest && !/^assert_?(Raises|Warns)/i.test(name)) return undefined;
  const ownArgumentCount = name === "deprecated_call" ? 0 : /regex|message/i.test(name) ? 2 : 1;
  return { relation: /raises/i.test(name) ? "raises" : "warns", ownArgumentCount };
}

/** The predicates that a `raises` or `warns` call asserts about `raised`, the outcome of the code under test. */
export function createRaisesPredicates(call: Term, raised: Term): Predicate[] {
  const { relation = "raises", ownArgumentCount = 1 } = parseRaisesCall(call) ?? {};
  const expectedClass = findArgumentTerm(
    call,
    ownArgumentCount ? 0 : undefined,
    "expected_exception",
    "expected_warning",
  );
  // `warns(None)` only records.
  if (expectedClass?.key === NONE.key) return [];
  const classes = flattenClassUnion(
    expectedClass ?? new Term("global", ownArgumentCount ? "Warning" : "DeprecationWarning"),
  );
  const pattern = findArgumentTerm(call, ownArgumentCount === 2 ? 1 : undefined, "match", "expected_regex");
  const text = createCallTerm("str", raised);
  const messagePredicate =
    pattern &&
    (/message/i.test(getCalleeName(call))
      ? createPredicate("contains", text, pattern)
      : createRegexPredicate(text, pattern));
  return [
    createPredicate(relation, raised, ...classes),
    ...(messagePredicate && pattern.key !== NONE.key ? [messagePredicate] : []),
  ];
}

function computeDecimalTolerance(call: Term, places: Term | undefined, defaultPlaces: number): Predicate["tolerance"] {
  const digits = parseTolerance(places, defaultPlaces);
  const absolute = Number.isFinite(digits) ? 10 ** -digits / 2 : Infinity;
  return { relative: 0, absolute: parseTolerance(findArgumentTerm(call, undefined, "delta"), absolute) };
}

function parseMockAssertion(name: string, mock: Term, call: Term): Predicate[] | undefined {
  const [match, never, once, withArguments] = /^assert_(not_)?(?:called|awaited)(_once)?(_with)?$/.exec(name) ?? [];
  const args = new Term("arguments", "", call.children.slice(1));
  const anyCall = createPredicate("contains", createAttributeTerm(mock, "call_args_list"), args);
  if (/^assert_any_(call|await)$/.test(name)) return [anyCall];
  if (!match) return undefined;
  const callCountPredicate = createPredicate(
    never || once ? "equals" : ">=",
    createCallCountTerm(mock),
    createNumberTerm(never ? 0 : 1),
  );
  return withArguments
    ? [createPredicate("equals", createAttributeTerm(mock, "call_args"), args), callCountPredicate, anyCall]
    : [callCountPredicate];
}

/** An unrecognized assertion function is represented by its name and all its arguments except messages. */
function parseUnknownAssertion(name: string, call: Term): Predicate {
  const options = call.children.filter(({ type, text }) => type === "keyword" && !MESSAGE_KEYWORDS.includes(text));
  const positionalArguments = getPositionalTerms(call);
  const [subject = NOTHING, ...expected] = name.startsWith("assert_has_")
    ? [getReceiverTerm(call.at(0)), ...positionalArguments]
    : positionalArguments;
  return createPredicate(`other:${name}`, subject, ...expected, ...options);
}
