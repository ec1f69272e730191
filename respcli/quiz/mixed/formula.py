"""Model formulas in the notation of lme4. They are parsed, and never executed.

    formula  = [variable] "~" sum
    sum      = ["-"] product {("+" | "-") product}
    product  = crossing {("*" | "/") crossing}
    crossing = power {":" power}
    power    = atom ["^" digit]
    atom     = "0" | "1" | variable | "(" sum [("|" | "||") sum] ")"
    variable = name | function "(" variable ")" | "I(" variable "^2)"

A name is a word, or any text between backticks, in which two backticks stand for one.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NoReturn

from respcli.errors import InputError
from respcli.wording import listing

MAX_LENGTH, MAX_DEPTH, MAX_TERMS = 10_000, 20, 256
FUNCTIONS = ("log", "sqrt", "center", "scale", "factor", "C", "I")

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
    if len(text) > MAX_LENGTH:
        raise InputError(f"--formula is longer than {MAX_LENGTH:,} characters. Shorten it.")
    return _Parser(text).formula(outcome)


def _written(terms: tuple[Term, ...]) -> str:
    named = (term_label(term, True) for term in terms if term)
    return " + ".join(["1" if INTERCEPT in terms else "0", *named])


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [(match[0], match.start()) for match in _TOKEN.finditer(text)]
        self.tokens.append(("", len(text)))
        self.at = self.depth = 0
        self.groups: list[Group] = []

    def formula(self, outcome: Variable) -> Formula:
        if any(token == "~" for token, _ in self.tokens) and not self.take("~"):
            outcome = self.variable()
            self.expect("~")
        terms = self.sum([INTERCEPT])
        self.expect("")
        return Formula(outcome, tuple(sorted(terms, key=len)), tuple(dict.fromkeys(self.groups)))

    def sum(self, terms: list[Term]) -> list[Term]:
        sign = self.take("-") or "+"
        while sign:
            groups = len(self.groups)
            if self.take("0"):
                sign, operand = "-" if sign == "+" else "+", [INTERCEPT]
            else:
                operand = self.product()
            if sign == "+":
                terms = self.distinct([*terms, *operand])
            elif len(self.groups) > groups:
                self.fail("a group cannot be subtracted")
            else:
                removed = {frozenset(term) for term in operand}
                terms = [term for term in terms if frozenset(term) not in removed]
            sign = self.take("+", "-")
        return terms

    def product(self) -> list[Term]:
        groups, start = len(self.groups), self.at
        terms = self.crossing()
        while operator := self.take("*", "/"):
            right = self.crossing()
            if operator == "*":
                terms = self.distinct([*terms, *right, *self.crossed(terms, right)])
            else:
                terms = self.distinct([*terms, *self.crossed([sum(terms, ())], right)])
        if len(self.groups) > groups and not self.is_one_bracket(start):
            self.fail("a group such as (1 | person) can only be added with +")
        return terms

    def crossing(self) -> list[Term]:
        terms = self.power()
        while self.take(":"):
            terms = self.crossed(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        terms = base = self.atom()
        if self.take("^"):
            if len(base) == 1:
                self.fail("^ crosses terms, and a square is written I(x^2)")
            for _ in range(int(self.expect(*"123456789")) - 1):
                terms = self.distinct([*terms, *self.crossed(terms, base)])
        return terms

    def atom(self) -> list[Term]:
        if self.take("1"):
            return [INTERCEPT]
        if not self.take("("):
            return [(self.variable(),)]
        self.descend()
        groups, is_group = len(self.groups), self.bar_ahead()
        terms = self.sum([INTERCEPT] if is_group else [])
        if is_group:
            correlated, factors = self.expect("|", "||") == "|", self.sum([])
            if not terms or not factors or INTERCEPT in factors or len(self.groups) > groups:
                self.fail("a group is written (terms | column)")
            terms.sort(key=len)
            parts = [tuple(terms)] if correlated else [(term,) for term in terms]
            self.groups += [Group(part, by, term_label(by)) for by in factors for part in parts]
            terms = []
        self.expect(")")
        self.depth -= 1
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
        self.descend()
        inner = self.variable()
        for expected in "^2)" if token == "I" else ")":
            self.expect(expected)
        self.depth -= 1
        return Variable(inner.column, (*inner.functions, token))

    def crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        return self.distinct(tuple(dict.fromkeys(a + b)) for a, b in product(left, right))

    def distinct(self, terms: Iterable[Term]) -> list[Term]:
        found: dict[frozenset[Variable], Term] = {}
        for term in terms:
            found.setdefault(frozenset(term), term)
            if len(found) > MAX_TERMS:
                self.fail(f"it expands to more than {MAX_TERMS} terms")
        return list(found.values())

    def closing(self, start: int, *stops: str) -> int:
        """Return where the bracket open at ``start`` closes, or first holds one of ``stops``."""
        depth = 0
        for place in range(start, len(self.tokens)):
            token = self.tokens[place][0]
            if depth == 0 and token in (")", *stops):
                break
            depth += (token == "(") - (token == ")")
        return place

    def bar_ahead(self) -> bool:
        return self.tokens[self.closing(self.at, "|", "||")][0] in ("|", "||")

    def is_one_bracket(self, start: int) -> bool:
        return self.tokens[start][0] == "(" and self.closing(start + 1) == self.at - 1

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail(f"brackets are nested more than {MAX_DEPTH} deep")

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
