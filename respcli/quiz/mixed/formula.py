"""Model formulas in the notation of lme4. They are parsed, and never executed.

    formula    = [variable] "~" expression
    expression = ["-"] atom {operator atom}
    atom       = "0" | "1" | variable | "(" expression ")"
    variable   = name | function "(" variable ")" | "I(" variable "^2)"

A name is a word, or any text between backticks, in which two backticks stand for one.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import NoReturn

from respcli.errors import InputError
from respcli.wording import listing

MAX_LENGTH, MAX_TERMS = 10_000, 256
FUNCTIONS = ("log", "sqrt", "center", "scale", "factor", "C", "I")

#: How tightly each operator binds. The bars make a group, and stand only between brackets.
_BINDING = {"|": 1, "||": 1, "+": 2, "-": 2, "*": 3, "/": 3, ":": 4, "^": 5}
_WORD = r"[^\W\d][\w.]*"
_TOKEN = re.compile(rf"`(?:[^`]|``)+`|{_WORD}|\d+|\|\||\S")


@dataclass(frozen=True)
class Variable:
    """A column, and the functions applied to it from the inside out."""

    column: str
    functions: tuple[str, ...] = ()

    def label(self, quoted: bool = False) -> str:
        """Return the name used in terms, or with ``quoted`` the one that a formula needs."""
        text = self.column
        if quoted and not re.fullmatch(_WORD, text):
            text = "`" + text.replace("`", "``") + "`"
        for function in self.functions:
            text = f"I({text}^2)" if function == "I" else f"{function}({text})"
        return text


#: The product of its variables; the empty term is the intercept.
Term = tuple[Variable, ...]
INTERCEPT: Term = ()
#: Stands for a 0 until the sum around it is read. Of 0 and 1, the later one holds.
_ZERO: Term = (Variable(""),)
_OPPOSITE = {INTERCEPT: _ZERO, _ZERO: INTERCEPT}


@dataclass(frozen=True)
class Group:
    """Terms whose coefficients vary, correlated, between the levels of ``by``."""

    terms: tuple[Term, ...]
    by: Term
    name: str


@dataclass(frozen=True)
class Formula:
    """An outcome, its fixed terms and its groups."""

    outcome: Variable
    terms: tuple[Term, ...]
    groups: tuple[Group, ...]

    def predictors(self) -> list[Variable]:
        """Return each variable that some coefficient multiplies, once."""
        terms = [*self.terms, *(term for group in self.groups for term in group.terms)]
        return list(dict.fromkeys(variable for term in terms for variable in term))

    def __str__(self) -> str:
        groups = (f"({_written(g.terms)} | {term_label(g.by, True)})" for g in self.groups)
        return " + ".join([f"{self.outcome.label(True)} ~ {_written(self.terms)}", *groups])


def term_label(term: Term, quoted: bool = False) -> str:
    """Return a term as ``a:b``."""
    return ":".join(variable.label(quoted) for variable in term)


def spread_name(group: str, *terms: str) -> str:
    """Name the SD of one of a group's terms, or the correlation of two."""
    if terms == ("Intercept",):
        return f"sd({group})"
    return f"{'sd' if len(terms) == 1 else 'cor'}({','.join(terms)}|{group})"


def parse_formula(text: str, outcome: Variable) -> Formula:
    """Read a formula; ``outcome`` stands in for an empty left side."""
    if len(text) <= MAX_LENGTH:
        with suppress(RecursionError):
            return _Parser(text).formula(outcome)
    raise InputError("--formula is too long, or its brackets are nested too deep. Shorten it.")


def _written(terms: tuple[Term, ...]) -> str:
    named = (term_label(term, True) for term in terms if term)
    return " + ".join(["1" if INTERCEPT in terms else "0", *named])


def _completed(terms: list[Term]) -> tuple[Term, ...]:
    """Add the intercept that goes without saying, and put main effects before interactions."""
    return tuple(sorted([INTERCEPT] * (_ZERO not in terms) + _named(terms), key=len))


def _named(terms: list[Term]) -> list[Term]:
    return [term for term in terms if term not in _OPPOSITE]


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [(match[0], match.start()) for match in _TOKEN.finditer(text)]
        self.tokens.append(("", len(text)))
        self.at = 0
        self.groups: list[Group] = []

    def formula(self, outcome: Variable) -> Formula:
        if any(token == "~" for token, _ in self.tokens) and not self.take("~"):
            outcome = self.variable()
            self.expect("~")
        terms = self.expression(_BINDING["|"])
        self.expect("")
        return Formula(outcome, _completed(terms), tuple(dict.fromkeys(self.groups)))

    def expression(self, looser: int) -> list[Term]:
        """Read up to the first operator that binds no more tightly than ``looser``."""
        operators, at_start = [x for x in _BINDING if _BINDING[x] > looser], len(self.groups)
        terms = [] if "-" in operators and self.tokens[self.at][0] == "-" else self.atom()
        while operator := self.take(*operators):
            known = len(self.groups) if operator == "-" else at_start
            right = terms if operator == "^" else self.expression(_BINDING[operator])
            if operator != "+" and len(self.groups) > known:
                self.fail("a group such as (1 | person) can only be added with +")
            terms = self.combined(terms, operator, right)
        return terms

    def combined(self, left: list[Term], operator: str, right: list[Term]) -> list[Term]:
        if operator == "+":
            return self.distinct([x for x in left if _OPPOSITE.get(x) not in right] + right)
        if operator == "-":
            kept = [term for term in left if {*term} not in map(set, right)]
            return self.distinct(kept + [_OPPOSITE[x] for x in right if x in _OPPOSITE])
        if operator in ("|", "||"):
            terms = _completed(left)
            if not terms or not right or _named(right) != right:
                self.fail("a group is written (terms | column)")
            parts = [terms] if operator == "|" else [(term,) for term in terms]
            self.groups += [Group(part, by, term_label(by)) for by in right for part in parts]
            return []
        if _ZERO in left + right or (operator == "^" and len(left) == 1):
            self.fail(f"{operator} crosses terms; 0 is only added, and a square is I(x^2)")
        if operator == "^":
            for _ in range(int(self.expect(*"123456789")) - 1):
                left = self.combined(left, "*", right)
            return left
        alone = {"*": left + right, "/": left, ":": []}[operator]
        pairs = product([sum(left, ())] if operator == "/" else left, right)
        return self.distinct(alone + [tuple(dict.fromkeys(a + b)) for a, b in pairs])

    def atom(self) -> list[Term]:
        if digit := self.take("0", "1"):
            return [INTERCEPT if digit == "1" else _ZERO]
        if not self.take("("):
            return [(self.variable(),)]
        terms = self.expression(0)
        self.expect(")")
        return terms

    def variable(self) -> Variable:
        token = self.tokens[self.at][0]
        if len(token) > 2 and token[0] == "`":
            self.at += 1
            return Variable(token[1:-1].replace("``", "`"))
        if not re.fullmatch(_WORD, token):
            self.fail("expected a column name; put an unusual one between `backticks`")
        self.at += 1
        if not self.take("("):
            return Variable(token)
        if token not in FUNCTIONS:
            self.fail(f"{token}() is not one of {listing(FUNCTIONS, len(FUNCTIONS))}")
        inner = self.variable()
        for expected in "^2)" if token == "I" else ")":
            self.expect(expected)
        return Variable(inner.column, (*inner.functions, token))

    def distinct(self, terms: list[Term]) -> list[Term]:
        found: dict[frozenset[Variable], Term] = {}
        for term in terms:
            found.setdefault(frozenset(term), term)
            if len(found) > MAX_TERMS:
                self.fail(f"it expands to more than {MAX_TERMS} terms")
        return list(found.values())

    def take(self, *options: str) -> str:
        token = self.tokens[self.at][0]
        if token not in options:
            return ""
        self.at += bool(token)
        return token

    def expect(self, *options: str) -> str:
        if self.tokens[self.at][0] not in options:
            self.fail(f'expected "{options[0]}"' if options[0] else 'expected "+" or the end')
        return self.take(*options)

    def fail(self, problem: str) -> NoReturn:
        raise InputError(
            f"--formula cannot be read near character {self.tokens[self.at][1] + 1}: {problem}. "
            'An example is "score ~ log_time * cognitive_level + (1 | person) + (1 | item)".'
        )
