"""The reader of lavaan's syntax."""

import numpy as np
import pytest

import fa_cli
from fa_cli.files.model_syntax import parse_model, spelt
from fa_cli.schema.errors import UsageError
from tests.cfa_data import THREE, data_set

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
NAMES = ["x1", "f", "Größe", "a.b", "_u", "c", "start", "NA", "007", "two words", "a`b", "x+y", "#1", "=~", "it's"]


def random_term(rng):
    """What the parser should find, and the text of its right side."""
    op, rhs = rng.choice(["=~", "~~", "|", "~1"]), str(rng.choice(NAMES))
    values = [[None, 0.5, -2.0, 1e-7, "a", "b2"][at] for at in rng.integers(6, size=rng.choice([0, 1, 1, 3]))]
    words = ["NA" if value is None else str(value) for value in values]
    modifier = [] if not words else [*words, "*"] if len(words) == 1 else ["c(", ", ".join(words), ")", "*"]
    return (
        op,
        "" if op == "~1" else rhs,
        (tuple(values),) * bool(values),
        [*modifier, "1" if op == "~1" else spelt(rhs)],
    )


def test_any_layout_of_a_random_model_gives_its_terms():
    rng = np.random.default_rng(0)
    for _ in range(300):
        text, expected = "", []
        for _ in range(rng.integers(1, 5)):
            lhs, terms = str(rng.choice(NAMES)), [random_term(rng) for _ in range(rng.integers(1, 8))]
            terms = [term for term in terms if term[0] == terms[0][0]]
            expected += [(lhs, *term[:3]) for term in terms]
            plus = rng.choice(["+", " + ", " +\n  ", "\n + ", " + # a ~ b\n", "\t+\r\n\n"])
            sides = (rng.choice(["", " "]).join(term[3]) for term in terms)
            text += f"{spelt(lhs)} {terms[0][0].replace('1', '')} {plus.join(sides)}" + rng.choice(
                ["\n", "; ", " ! x =~ y\n\n"]
            )
        assert [term[1:] for term in parse_model(text)] == expected, text


def test_a_damaged_model_is_fitted_or_refused_and_never_crashes():
    rng, rows = (
        np.random.default_rng(1),
        data_set("holzinger").loc[:, "x1":"x9"].round().assign(g=["a", "b"] * 150 + ["a"]),
    )
    pieces = [
        *"+*~|(),;#`'-0\n",
        "=~",
        "~~",
        "~*~",
        "NA*",
        "c(",
        "a*",
        "0*",
        "9*",
        "-1*",
        "x1",
        "speed",
        "t1",
        "~ 1",
        "\nx1",
        "\nspeed",
    ]
    lines = [
        "\nx1 ~~ x1",
        "\nspeed ~~ speed",
        "\nx2 ~ 1",
        "\nx3 | t1",
        "\ng2 =~ speed",
        "\nx4 ~*~ x4",
        "\nvisual ~~ speed",
        "",
    ]
    fitted = 0
    for _ in range(300):
        words = (THREE + rng.choice(lines)).split(" ")
        for at in rng.integers(len(words), size=rng.integers(1, 3)):
            words[at] = rng.choice(pieces) + words[at] * rng.choice([0, 1, 1, 1])
        options = {
            "estimator": rng.choice(["ml", "wlsmv"], p=[0.8, 0.2]),
            "group_by": rng.choice([None, "g"], p=[0.8, 0.2]),
        }
        try:
            fitted += bool(fa_cli.summary(fa_cli.cfa(rows, model=" ".join(words) + "\n", max_iter=30, **options)))
        except fa_cli.FaError:
            continue
    assert 10 < fitted < 200


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("g ~ f", "regressions such as g ~ f"),
        ("x1 ~ 1 + age", "regressions such as x1 ~ age"),
        ("d := a*b", "defined parameters"),
        ("a == b", "give them one label"),
        ("a > 0", "inequalities"),
        ("g <~ x1 + x2", "formative"),
        ("level: 1", "blocks such as level:"),
        ('efa("e")*g =~ x1', "efa() is not supported"),
        ('g =~ equal("f=~x1")*x2', "equal() is not supported"),
        ("g =~ x1 x2", "there is 'x2' where + should be"),
        ("g =~ x1 +", "the statement ends"),
        ("g =~ 0.5?x1", "there is '0.5' where a name"),
        ("g =~ 1e999*x1", "too large"),
    ],
)
def test_what_is_not_supported_is_refused_by_name_and_line(text, words):
    with pytest.raises(UsageError, match="Line 3 of the model") as error:
        parse_model(f"f =~ x1 + x2\n# a comment\n{text}")
    assert words in str(error.value)


def test_the_other_ways_to_write_a_modifier():
    terms = parse_model('a + b ~~ start(0.5)*label("k")*x + (-1)*y + NA*"m"*z + label(c("p", "q"))*w')
    assert [term.modifiers for term in terms[::2]] == [(("k",),), ((-1,),), ((None,), ("m",)), (("p", "q"),)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_is_the_same_model(fa, tmp_path, encoding):
    (tmp_path / "model.txt").write_bytes(THREE.replace("speed", "célérité").replace("\n", "\r\n").encode(encoding))
    found = fa("cfa", "sample_data/holzinger.csv", "--model", tmp_path / "model.txt", "--json").json
    assert found["model"]["names"] == ["visual", "textual", "célérité"] and found["fit"]["df"] == 24


def test_a_model_past_a_limit_is_refused():
    names = " + ".join(f"x{at}" for at in range(150))
    for text, words in (("#" * 1_000_001, "1,000,000 bytes"), (f"{names} ~~ {names}", "20,000 terms")):
        with pytest.raises(UsageError, match=words):
            parse_model(text)
    many = "\n".join(f"f{at} =~ x1 + x2 + x3" for at in range(3000))
    with pytest.raises(UsageError, match="at most 200"):
        fa_cli.cfa("sample_data/holzinger.csv", model=many)
