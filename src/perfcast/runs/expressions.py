"""A small arithmetic and logic language for users' conditions. It is interpreted, never run as Python."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Mapping
from keyword import iskeyword
from typing import Any

import numpy as np

from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.text import listing

LONGEST_EXPRESSION = 2000  # characters
DEEPEST_EXPRESSION = 100

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "cbrt": np.cbrt,
    "ceil": np.ceil,
    "exp": np.exp,
    "floor": np.floor,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "round": np.round,
    "sqrt": np.sqrt,
}
REDUCTIONS: dict[str, Callable[..., Any]] = {"max": np.maximum, "min": np.minimum}
ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
ORDERINGS: dict[type, Callable[..., Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_QUOTED = re.compile(r"""("[^"]*"|'[^']*'|`[^`]*`)""")


class Expression:
    """Text such as `ranks <= 128 and solver == "cg"`. A name with odd characters goes in backticks."""

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST_EXPRESSION:
            raise PerfcastError(f"An expression has {len(text)} characters; the limit is {LONGEST_EXPRESSION}.")
        self.text = text
        self._quoted_names: dict[str, str] = {}
        try:
            self._tree = ast.parse(self._as_python_syntax(text), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._error("it is not a complete expression. An example: ranks <= 128 and size > 1e6") from error

    @property
    def names(self) -> list[str]:
        """The variables, in order of appearance."""
        nodes = list(ast.walk(self._tree))
        called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        variables = [node for node in nodes if isinstance(node, ast.Name) and id(node) not in called]
        return list(dict.fromkeys(self._name(node) for node in sorted(variables, key=lambda node: node.col_offset)))

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """The value for scalars or arrays of equal length."""
        with np.errstate(all="ignore"):
            return self._value(self._tree, values, 0)

    def _as_python_syntax(self, text: str) -> str:
        pieces = _QUOTED.split(text.strip())
        for place, piece in enumerate(pieces):
            if piece.startswith("`") and place % 2:
                pieces[place] = f"_quoted_{place}_"
                self._quoted_names[pieces[place]] = piece[1:-1]
            elif not place % 2:
                pieces[place] = re.sub(r"(?<![<>=!])=(?!=)", "==", piece).replace("^", "**").replace("\n", " ")
        return "".join(pieces)

    def _name(self, node: ast.Name) -> str:
        return self._quoted_names.get(node.id, node.id)

    def _error(self, reason: str) -> PerfcastError:
        return PerfcastError(f"Cannot use {self.text!r}: {reason}.")

    def _value(self, node: ast.expr, values: Mapping[str, Any], depth: int) -> Any:
        if depth > DEEPEST_EXPRESSION:
            raise self._error(f"it nests more than {DEEPEST_EXPRESSION} operations")

        def value(child: ast.expr) -> Any:
            return self._value(child, values, depth + 1)

        match node:
            case ast.Constant(value=str() as text):
                return text
            case ast.Constant(value=int() | float() as number):
                return self._number(number)
            case ast.Name():
                if self._name(node) not in values:
                    raise self._error(f"{unknown('name', self._name(node), values)} Text needs quotes")
                return values[self._name(node)]
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                return ARITHMETIC[type(op)](self._number(value(left)), self._number(value(right)))
            case ast.UnaryOp(ast.Not(), operand):
                return self._number(value(operand)) == 0
            case ast.UnaryOp(op, operand) if type(op) in ARITHMETIC:
                return ARITHMETIC[type(op)](self._number(value(operand)))
            case ast.BoolOp(op, operands):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                return functools.reduce(join, (self._number(value(operand)) != 0 for operand in operands))
            case ast.IfExp(test, body, otherwise):
                return np.where(self._number(value(test)) != 0, value(body), value(otherwise))
            case ast.Compare(first, ops, rest):
                links = zip([first, *rest], ops, rest, strict=False)
                return functools.reduce(operator.and_, (self._compare(*link, value) for link in links))
            case ast.Call(ast.Name(id=name), [argument], []) if name in FUNCTIONS:
                return FUNCTIONS[name](self._number(value(argument)))
            case ast.Call(ast.Name(id=name), [_, _, *_] as arguments, []) if name in REDUCTIONS:
                return functools.reduce(REDUCTIONS[name], (self._number(value(argument)) for argument in arguments))
        raise self._error(
            "only arithmetic, comparisons, and, or, not, in, if-else and these functions are allowed: "
            + listing([*FUNCTIONS, *REDUCTIONS])
        )

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr, value: Callable[[ast.expr], Any]) -> Any:
        if type(op) in ORDERINGS:
            return ORDERINGS[type(op)](self._number(value(left)), self._number(value(right)))
        if isinstance(op, ast.Eq | ast.NotEq):
            options = [right]
        elif isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.Tuple | ast.List) and right.elts:
            options = right.elts
        else:
            raise self._error("compare with ==, !=, <, <=, >, >= or in (a, b)")
        subject = value(left)
        found = functools.reduce(operator.or_, (self._equal(subject, value(option)) for option in options))
        return found if isinstance(op, ast.Eq | ast.In) else ~found

    def _equal(self, left: Any, right: Any) -> Any:
        left, right = np.asarray(left), np.asarray(right)
        if (left.dtype.kind in "OU") != (right.dtype.kind in "OU"):
            raise self._error("it compares text with a number. Put quotes round text, and only round text")
        return np.asarray(left == right)

    def _number(self, value: Any) -> Any:
        """Floats overflow to infinity, where Python's integers would fill the memory."""
        array = np.asarray(value)
        if isinstance(value, int) and value.bit_length() < 1000:
            return np.float64(value)
        if array.dtype.kind not in "biuf":
            raise self._error("it calculates with something that is not a number")
        return array.astype(float)


def quoted(name: str) -> str:
    """A name as an expression spells it."""
    return name if name.isidentifier() and not iskeyword(name) else f"`{name}`"
