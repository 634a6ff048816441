import subprocess
import sys

import pytest

from pibench import stats
from pibench.errors import BadInput
from pibench.stages.compare import compare
from pibench.tables import write_table

ARMS = {"baseline": "a", "candidate": "b"}
OPTIONS = ("--baseline", "a", "--candidate", "b")
GAIN = [f"q{n},{arm},{int(arm == 'b' or n < 5)}" for n in range(20) for arm in "ab"]


@pytest.fixture
def table(tmp_path):
    def write(*rows, header="item,arm,value"):
        path = tmp_path / "results.csv"
        path.write_text("\n".join([header, *rows]), encoding="utf-8")
        return path

    return write


def refusal(*files, **options):
    with pytest.raises(BadInput) as error:
        compare(*files, **ARMS | options)
    return str(error.value)


def test_a_gain_that_only_mcnemar_sees_is_not_established(shared, command):
    arms = ("--baseline", "Qwen3-Coder-480B", "--candidate", "Qwen3-Coder-Next")
    status, found = command("compare", shared / "data/swebench-paired/results.csv", *arms, "--json")
    assert (status, found["n_items"], found["n_clusters"], found["wins"], found["losses"]) == (
        0,
        500,
        12,
        50,
        29,
    )
    assert (found["difference"], found["mcnemar_p"]) == pytest.approx((0.042, 0.02382), abs=5e-6)
    assert found["bootstrap_interval"] == pytest.approx([-0.006, 0.072], abs=0.002)
    assert found["interval"][0] < 0 and found["established"] is None
    assert "Not established" in command("compare", shared / "data/swebench-paired/results.csv", *arms)[1]


def test_a_clear_gain_is_established_and_is_a_loss_where_lower_is_better(table):
    higher, lower = compare(table(*GAIN), **ARMS), compare(table(*GAIN), **ARMS, lower_is_better=True)
    assert (higher.difference, higher.wins, higher.losses, higher.established) == (0.75, 15, 0, "better")
    assert (lower.difference, lower.wins, lower.losses, lower.established) == (0.75, 0, 15, "worse")
    assert lower.describe().endswith("Established: b is worse than a.")


def test_the_order_of_rows_changes_nothing(table):
    rows = [f"q{n},{arm},{n * n * ord(arm) % 17}" for n in range(30) for arm in "ab"]
    assert compare(table(*rows), **ARMS) == compare(table(*reversed(rows)), **ARMS)


def test_decimal_commas_and_truth_values_are_numbers(table, tmp_path):
    path = table("007;a;0,25", "007;b;TRUE", "7;a;false", "7 ;b;0,5", header="\ufeffItem; Arm; Value")
    rows = [["007", "a", 0.25], ["007", "b", 1], ["7", "a", 0], ["7", "b", 0.5]]
    for suffix in (".json", ".jsonl", ".xlsx"):
        write_table(tmp_path / f"same{suffix}", ["item", "arm", "value"], rows)
        assert compare(tmp_path / f"same{suffix}", **ARMS) == compare(path, **ARMS)
    assert compare(path, **ARMS).difference == 0.625


def test_unpaired_items_are_named_and_left_out_only_on_request(table):
    path = table(*GAIN, "only-a,a,1", "blank,a,0", "blank,b,NA")
    assert "'only-a': for b it is absent" in refusal(path)
    found = compare(path, **ARMS, drop_unpaired=True)
    assert [one.item for one in found.unpaired] == ["blank", "only-a"]
    assert (found.n_items, found.bounds) == (20, pytest.approx((14 / 22, 16 / 22), abs=1e-6))
    assert "Left out: 2 of 22 items" in found.describe() and "on the paired items" in found.conclusion


def test_a_repeated_item_is_refused_with_both_lines(table):
    message = refusal(table(*GAIN, "q0,a,1"), drop_unpaired=True)
    assert "'q0' of a" in message and "line 2 " in message and "line 42" in message


def test_another_question_under_one_id_is_not_paired(table):
    path = table("1,a,1,Why?", "1,b,1,How?", "2,a,0,Who?", "2,b,1, Who?", header="item,arm,value,question")
    assert "'1': its question or reference differs" in refusal(path)
    assert compare(path, **ARMS, drop_unpaired=True).n_items == 1


def test_an_item_has_one_cluster(table):
    header = "item,arm,value,cluster"
    assert "'1': ['x', 'y']" in refusal(table("1,a,1,x", "1,b,1,y", header=header))
    assert "'2': none" in refusal(table("1,a,1,x", "1,b,1,x", "2,a,1,", "2,b,1,", header=header))
    assert compare(table("1,a,1,x", "1,b,1,", "2,a,1,X", "2,b,1,x", header=header), **ARMS).n_clusters == 1


def test_equal_weight_for_clusters_changes_the_mean(table):
    rows = ("1,a,0,x", "1,b,1,x", "2,a,0,y", "2,b,0,y", "3,a,0,y", "3,b,0,y")
    path, method = table(*rows, header="item,arm,value,doi"), stats.Method(seed=0, weighting="cluster")
    assert compare(path, **ARMS, cluster="DOI", method=method).difference == 0.5


def test_a_table_with_two_metrics_needs_a_choice(table):
    path = table("1,a,0,f1", "1,b,1,f1", "1,a,1,em", "1,b,0,em", header="item,arm,value,metric")
    assert "--metric" in refusal(path)
    assert compare(path, **ARMS, metric="em").difference == -1


def test_equal_arms_are_not_shown_as_certain(table):
    found = compare(table("1,a,1", "1,b,1"), **ARMS)
    assert (found.interval, found.mcnemar_p) == (None, 1)
    assert "Too little data" in found.describe() and "too narrow" in found.describe()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1,x,1", "1,y\x1b[2J,1"], "no arm named 'a' or 'b'. Name two of these"),
        (["1,a,1", "2,b,1"], "No item has"),
        (["1,a,1", "1,b,high"], "line 3: 'high'"),
        (["1,a,1", ",b,1"], "line 3"),
        (["1,a,1", "1,b,1e200"], "cannot be compared"),
        ([], "no results"),
    ],
)
def test_bad_tables_exit_with_2_and_the_cause(table, command, rows, expected):
    status, printed = command("compare", table(*rows), *OPTIONS)
    assert status == 2 and expected in printed and "\x1b" not in printed


def test_the_plot_shows_the_same_figures(table, command, tmp_path):
    assert command("compare", table(*GAIN), *OPTIONS, "--plot", tmp_path / "forest.svg")[0] == 0
    assert "+0.750 [" in (tmp_path / "forest.svg").read_text(encoding="utf-8")
    assert ".svg" in refusal(table(*GAIN), plot=tmp_path / "results.csv")


def test_figures_alone_import_nothing_heavy(table):
    code = (
        "import sys; from pibench.cli import main; main(sys.argv[1:]);"
        "assert not {'matplotlib', 'torch', 'scipy.stats', 'pibench.tasks'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, "compare", table(*GAIN), *OPTIONS], check=True)


def test_tiny_values_keep_their_digits_and_can_be_freed_from_the_range_of_scores(table):
    path = table(*(f"q{n},{arm},{(1 + n % 3 + (arm == 'b')) * 1e-7}" for n in range(30) for arm in "ab"))
    as_scores = compare(path, **ARMS)
    assert as_scores.difference == pytest.approx(1e-7, rel=1e-3) and "+0.000000100" in as_scores.describe()
    assert as_scores.established is None and "--unbounded" in as_scores.describe()
    assert compare(path, **ARMS, method=stats.Method(seed=0, unbounded=True)).established == "better"


def test_a_plot_names_both_arms_in_full_and_its_level(table, tmp_path):
    arms = {"baseline": "meta-llama/Llama-3.1-8B-Instruct", "candidate": "ourlab/Llama-3.1-8B-lr2e-4-r16"}
    path = table(*(f"q{n},{arm},{n % 2}" for n in range(8) for arm in arms.values()))
    compare(path, **arms, method=stats.Method(seed=0, confidence=0.975), plot=tmp_path / "plot.svg")
    assert all(text in (tmp_path / "plot.svg").read_text() for text in (*arms.values(), "97.5% interval"))


def test_an_accent_is_the_same_however_it_is_stored(table):
    rows = ["é,a,0,é", "e\u0301,bé,1,e\u0301", "q,a,0,e\u0301", "q,be\u0301,1,é"]
    found = compare(table(*rows, header="item,arm,value,cluster"), baseline="a", candidate="bé")
    assert (found.n_items, found.n_clusters) == (2, 1)
