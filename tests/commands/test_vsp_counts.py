"""`fa vsp` on text and networks: transforms, nodes and names."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import io, sparse

import fa_cli
from fa_cli import DataError, UsageError
from tests.commands.test_vsp import blocks, codes, plainly_prepared, rebuilt, truncated
from tests.vsp_data import topic_counts

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.schema.errors.FaWarning")


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_transforms_are_the_plain_formulas(form):
    counts = blocks()
    tfidf = unit(counts * (1 + np.log(61 / (1 + (counts > 0).sum(axis=0)))))
    for transform, scale, expected in (
        ("log", True, plainly_prepared(np.log1p(counts), scale=True)),
        ("tfidf", False, tfidf),
        ("tfidf", None, unit(tfidf / np.sqrt(tfidf.sum(axis=0) + tfidf.sum() / 24))),
    ):
        result = fa_cli.vsp(form(counts), factors=2, transform=transform, scale=scale)
        assert_allclose(rebuilt(result), truncated(expected, 2), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_no_long_document_becomes_a_topic(form):
    counts, shares = topic_counts(np.random.default_rng(0), bursts=3)
    plain, result = (fa_cli.vsp(form(counts), factors=4, transform=each) for each in ("none", None))
    assert (plain.scores**2).max(axis=None) > 0.5 * 300 and (result.scores**2).max(axis=None) < 0.05 * 300
    assert result.settings["transform"] == "tfidf" and "tf-idf" in fa_cli.summary(result)
    assert np.corrcoef(shares.T, result.scores.T)[:4, 4:].max(axis=1).min() > 0.85


def test_the_default_leaves_other_matrices_as_they_are():
    rng = np.random.default_rng(0)
    plain, bursts = (sparse.csr_array(topic_counts(rng, bursts=each)[0]) for each in (0, 3))
    network = bursts[:, 300:] + bursts[:, 300:].T
    for matrix, options in ((plain, {}), (bursts / 7, {}), (bursts, {"scale": False}), (network, {})):
        assert fa_cli.vsp(matrix, factors=4, starts=1, **options).settings["transform"] == "none"


def network(size=40, within=0.4, seed=0):
    """Two communities, with each link once, from its lower end."""
    same = np.arange(size)[:, None] % 2 == np.arange(size) % 2
    upper = np.triu(np.random.default_rng(seed).random((size, size)) < np.where(same, within, 0.03), 1)
    return upper * 1.0, pd.DataFrame(np.argwhere(upper) + 1, columns=["source", "target"])


def test_a_list_of_links_has_one_set_of_nodes():
    upper, links = network()
    result = fa_cli.vsp(links, factors=2)
    assert result.scores.index.tolist() == result.loadings.index.tolist() == [str(at) for at in range(1, 41)]
    assert_allclose(rebuilt(result), truncated(plainly_prepared(upper, scale=True), 2), atol=1e-9)
    assert {"nodes", "one_way_links"} <= set(codes(result)) and result.settings["nodes"] == "shared"
    assert_allclose(fa_cli.score(result, links).scores, result.scores, atol=1e-9)
    assert "one_way_links" not in codes(fa_cli.vsp(links, factors=2, undirected=False))
    assert len(fa_cli.vsp(links, factors=2, nodes="separate").scores) == links["source"].nunique() < 40


def test_an_undirected_network_is_the_same_in_every_form():
    upper, links = network()
    back = links.set_axis(["target", "source"], axis=1)
    names = [f"n{at}" for at in range(40)]
    table = pd.DataFrame(upper, names, names).iloc[:, ::-1]
    expected = truncated(plainly_prepared(upper + upper.T, scale=True), 2)
    for form in (links, pd.concat([links, back]), pd.concat([links, back[::2]]), upper, sparse.csr_array(upper), table):
        result = fa_cli.vsp(form, factors=2, undirected=True, scale=True)
        assert_allclose(rebuilt(result), expected, atol=1e-9)
        assert_allclose(fa_cli.score(result, form).scores, result.scores, atol=1e-9)
        assert (result.scores.to_numpy().argmax(axis=1) == np.arange(40) % 2).mean() in (0, 1)
    assert fa_cli.vsp(links, factors=2, undirected=True, exclude="7").scores.shape == (39, 2)


def test_short_lists_of_links_are_neither_tables_nor_worded_answers(tmp_path):
    links = network(8, 0.9)[1]
    links.to_csv(tmp_path / "links.txt", sep=" ", header=False, index=False)
    for form in (tmp_path / "links.txt", links.map(lambda node: "abcdefghi"[node] * 2)):
        assert fa_cli.vsp(form, factors=2, undirected=True).scores.shape == (8, 2)


def test_ids_that_merely_overlap_stay_apart():
    def nodes(pairs, **options):
        return fa_cli.vsp(pd.DataFrame(pairs, columns=["i", "j"]), factors=2, starts=1, **options).settings["nodes"]

    rng = np.random.default_rng(0)
    for shape, density in (((30, 50), 0.2), ((200, 120), 0.03), ((100, 100), 0.1)):
        assert nodes(bought := np.argwhere(rng.random(shape) < density)) == "separate"
    assert nodes(bought, nodes="shared") == "shared"
    assert fa_cli.vsp(pd.DataFrame(bought, columns=["from", "to"]), factors=2).settings["nodes"] == "shared"
    links = network()[1].to_numpy()
    assert nodes(links) == "shared"
    assert nodes(np.vstack([links, links[::3, ::-1], links[1::3, ::-1]])) == "shared"
    assert nodes(np.char.add("n", np.vstack([links, [[5, 5], [9, 2]]]).astype(str))) == "shared"
    # Manual pages are named by words that are also in their text.
    assert nodes(np.char.add("w", np.argwhere(rng.random((30, 300)) < 0.1).astype(str))) == "separate"


def test_names_come_from_files_and_stay_text(fa, tmp_path):
    words = ["NA", "007", "a, b", "größe", *(f"w{at}" for at in range(20))]
    rows = [f"page {at}" for at in range(60)]
    io.mmwrite(tmp_path / "counts.mtx", sparse.coo_array(blocks()))
    (tmp_path / "words").write_text("\r\n".join(words) + "\r\n", encoding="utf-8-sig")
    (tmp_path / "rows").write_bytes(gzip.compress("\n".join(rows).encode()))
    names = ("--row-names", tmp_path / "rows", "--column-names", tmp_path / "words", "--exclude", "w1*")
    assert fa("vsp", tmp_path / "counts.mtx", "-m", 2, *names, "-o", tmp_path / "fit").code == 0
    saved = fa_cli.load(tmp_path / "fit")
    given = fa_cli.vsp(blocks(), factors=2, scale=True, row_names=rows, column_names=np.array(words), exclude="w1*")
    for result in (saved, given):
        assert result.scores.index.tolist() == rows
        assert result.loadings.index.tolist() == [word for word in words if not word.startswith("w1")]
    assert_allclose(saved.loadings, given.loadings, atol=1e-9)


@pytest.mark.parametrize(
    ("matrix", "options", "error", "words"),
    [
        (blocks() - 1, {"transform": "log"}, DataError, "needs counts"),
        (blocks(), {"transform": "tfidf", "standardize": True}, UsageError, "does not go with"),
        (blocks(), {"undirected": True}, DataError, "square"),
        (blocks(), {"nodes": "shared"}, UsageError, "for a list"),
        (blocks(), {"row_names": ["a", "b"]}, DataError, "2 names for 60 rows"),
        (blocks(), {"column_names": ["a"] * 24}, DataError, "More than one column"),
        (network()[1], {"row_names": ["a"]}, UsageError, "its own labels"),
        (network()[1], {"undirected": True, "nodes": "separate"}, UsageError, "one set of nodes"),
    ],
)
def test_refusals(matrix, options, error, words):
    with pytest.raises(error, match=words):
        fa_cli.vsp(matrix, factors=2, **options)
