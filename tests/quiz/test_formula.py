import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from respcli.errors import InputError
from respcli.quiz.mixed.formula import Variable, parse_formula


def parsed(text):
    return parse_formula(text, Variable("y"))


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("a*b", "1 + a + b + a:b"),
        ("y ~ a:b + b + b:a", "1 + b + a:b"),
        ("~ a/b/c", "1 + a + a:b + a:b:c"),
        ("(a + b)/c", "1 + a + b + a:b:c"),
        ("(a+b+c)^2 - a:c", "1 + a + b + c + a:b + b:c"),
        ("a*b:c", "1 + a + b:c + a:b:c"),
        ("0 + a", "0 + a"),
        ("-1 + a", "0 + a"),
        ("a - 1", "0 + a"),
        ("0 + a + 1", "1 + a"),
        ("(a - 1) + b", "0 + a + b"),
        ("a + (1 | g) - 1", "0 + a + (1 | g)"),
        ("log(center(a)) + I(b^2)", "1 + log(center(a)) + I(b^2)"),
        ("(x | g)", "1 + (1 + x | g)"),
        ("(0 + x | g) + (1 | h)", "1 + (0 + x | g) + (1 | h)"),
        ("(x || g)", "1 + (1 | g) + (0 + x | g)"),
        ("(1 | g/h)", "1 + (1 | g) + (1 | g:h)"),
        ("`a:[b]\n``c` + (1 | `g|h`)", "1 + `a:[b]\n``c` + (1 | `g|h`)"),
    ],
)
def test_formulas_expand_as_in_lme4(text, expanded):
    assert str(parsed(text)) == f"y ~ {expanded}"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "y ~",
        "y ~ a ~ b",
        "a b",
        "(a",
        "`a",
        "a + 2",
        "a^2",
        "(1 | 1)",
        "(0 | g)",
        "a:(1 | g)",
        "(1 | g)*(1 | h)",
        "a - (1 | g)",
        "((1 | g) | h)",
        "(" * 3000 + "a" + ")" * 3000,
        "log(" * 2000 + "a",
        "*".join("abcdefghijklmnopqrstuvwxyz"),
        "a" * 20_000,
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_a_formula_is_refused(text):
    with pytest.raises(InputError, match="--formula"):
        parsed(text)


@pytest.mark.parametrize(
    "template", ["open({!r}, 'w')", "I(open({!r}, 'w'))", "{{open({!r},'w')}}"]
)
def test_python_is_never_run(template, tmp_path):
    with pytest.raises(InputError):
        parsed("y ~ " + template.format(str(tmp_path / "made")))
    assert not list(tmp_path.iterdir())


PIECES = [*"ab01()|+-*/:^2~` ", "||", "log(", "I(", "(1|g)", "(a|", "\n", "é", "²"]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=10))
def test_any_text_is_refused_or_means_what_it_prints(text):
    formula = None
    with contextlib.suppress(InputError):
        formula = parsed(text)
    assert formula is None or parsed(str(formula)) == formula


@given(st.text(min_size=1))
def test_any_column_name_can_be_written(name):
    assert parsed(Variable(name).label(quoted=True)).terms[1] == (Variable(name),)
