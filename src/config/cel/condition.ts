// A rule's condition, in the Common Expression Language.
import type * as Cel from '@bufbuild/cel';
import { backtrackingIn } from '../expression.js';
import { causeOf } from '../input-error.js';
import { Library, WRAPPERS } from './library.js';

export type Variable = 'args' | 'result' | 'text';

export interface Condition {
  /** The variables that it reads. */
  reads: readonly string[];
  /** With `error`, a key was missing or a value had another type. With `too_costly`, it was stopped. */
  evaluate(values: Partial<Record<Variable, unknown>>): boolean | 'error' | 'too_costly';
}

type Expr = ReturnType<typeof Cel.parse>['expr'];

const MAX_LENGTH = 4000;
const TYPE_NAMES = 'bool bytes double int list map null_type string type uint'.split(' ');
/** The evaluator does these itself, and they cost the same on any value. */
const OPERATORS = ['_&&_', '_||_', '_?_:_', '_[_]', '@not_strictly_false'];

/** An expression that could only ever give an error. */
class Fault extends Error {
  constructor(
    message: string,
    readonly at: Expr,
  ) {
    super(message);
  }
}

const wrapped = (name: string, inner: Expr): Expr => ({
  ...inner,
  exprKind: { case: 'callExpr', value: { $typeName: 'cel.expr.Expr.Call', function: name, args: [inner] } },
});

function checkPattern(pattern: Expr): void {
  const constant = pattern.exprKind.case === 'constExpr' ? pattern.exprKind.value.constantKind : undefined;
  if (constant?.case !== 'stringValue') throw new Fault('the pattern of matches must be a text in quotes', pattern);
  try {
    Library.get().matcher(constant.value);
  } catch (error) {
    throw new Fault(backtrackingIn(constant.value) ?? causeOf(error), pattern);
  }
}

/** Checks an expression's names and patterns, and puts a meter on each operand. Gives the variables that it reads. */
function prepare(root: Expr, variables: readonly string[]): string[] {
  const reads = new Set<string>();
  const visit = (expr: Expr, locals: readonly string[]): Expr => {
    const operand = (inner: Expr): Expr => wrapped(WRAPPERS.read, visit(inner, locals));
    const { case: kind, value: node } = expr.exprKind;
    if (kind === 'identExpr' && !locals.includes(node.name)) {
      if (variables.includes(node.name)) reads.add(node.name);
      else throw new Fault(`"${node.name}" is not known here, where a condition has ${variables.join(' and ')}`, expr);
    } else if (kind === 'selectExpr') {
      visit(node.operand!, locals);
      if (node.testOnly) node.operand = wrapped(WRAPPERS.fields, node.operand!);
    } else if (kind === 'listExpr') node.elements = node.elements.map(operand);
    else if (kind === 'structExpr') {
      if (node.messageName) throw new Fault(`there is no type "${node.messageName}"`, expr);
      for (const entry of node.entries) {
        if (entry.keyKind.case === 'mapKey') visit(entry.keyKind.value, locals);
        entry.value = operand(entry.value!);
      }
    } else if (kind === 'comprehensionExpr') {
      node.iterRange = wrapped(WRAPPERS.iterate, visit(node.iterRange!, locals));
      for (const part of [node.loopStep, node.result]) visit(part!, [...locals, node.iterVar, node.accuVar]);
    } else if (kind === 'callExpr' && OPERATORS.includes(node.function))
      for (const arg of node.args) visit(arg, locals);
    else if (kind === 'callExpr') {
      const fits = ({ target, arguments: taken }: Cel.CelFunc): boolean =>
        !target === !node.target && taken.length === node.args.length;
      if (![...(Library.get().env.funcs.find(node.function) ?? [])].some(fits))
        throw new Fault(`there is no function "${node.function}" that is called in this way`, expr);
      if (node.function === 'matches') checkPattern(node.args[0]!);
      if (node.target) node.target = operand(node.target);
      node.args = node.args.map(operand);
    }
    return expr;
  };
  visit(root, TYPE_NAMES);
  return [...reads];
}

/** Whether an expression is of a kind that never gives true or false, such as a sum. */
function isNoTest({ exprKind: { case: kind, value: node } }: Expr): boolean {
  if (kind === 'constExpr') return node.constantKind.case !== 'boolValue';
  if (kind === 'comprehensionExpr') return node.accuInit!.exprKind.case === 'listExpr';
  const overloads = kind === 'callExpr' ? Library.get().env.funcs.find(node.function) : undefined;
  if (overloads) return [...overloads].every(({ result }) => result.name !== 'bool' && result.name !== 'dyn');
  return kind === 'listExpr' || kind === 'structExpr';
}

function placeIn(source: string, offset: number): string {
  const lines = source.slice(0, offset).split('\n');
  return `${source.trimEnd().includes('\n') ? `line ${lines.length}, ` : ''}column ${lines.at(-1)!.length + 1}`;
}

/** Throws an error that names the place and the cause, if the expression is bad or reads any other variable. */
export function compileCondition(source: string, variables: readonly Variable[]): Condition {
  if (source.length > MAX_LENGTH) throw new Error(`it is longer than ${MAX_LENGTH} characters`);
  const library = Library.get();
  let parsed: ReturnType<typeof Cel.parse> | undefined;
  try {
    parsed = library.cel.parse(source);
    if (isNoTest(parsed.expr)) throw new Fault('it must give true or false', parsed.expr);
    const reads = prepare(parsed.expr, variables);
    const planned = library.cel.plan(library.env, parsed);
    return {
      reads,
      evaluate(values) {
        const given = Object.fromEntries(reads.map((name) => [name, values[name as Variable]]));
        const value = library.run(planned, given);
        return typeof value === 'boolean' ? value : value === undefined ? 'too_costly' : 'error';
      },
    };
  } catch (error) {
    const { location, message } = error as Error & { location?: { start: { offset: number } } };
    const offset = error instanceof Fault ? parsed!.sourceInfo?.positions[String(error.at.id)] : location?.start.offset;
    throw new Error(`at ${placeIn(source, offset ?? 0)}, ${message.replace(/^<input>:\d+:\d+: /, '')}`);
  }
}
