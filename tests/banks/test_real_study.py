import csv

import pytest
from click.testing import CliRunner
from huggingface_hub import try_to_load_from_cache

import scoring
from pibench.banks import bank_problems, clusters_of, read_banks
from pibench.banks.audit import validate_scorers
from pibench.study import Study
from tools.real_study import main, read_sentences

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def convert(data, folder, *options):
    (folder / "adapter").mkdir(exist_ok=True)
    (folder / "adapter" / "adapter_config.json").write_text("{}")
    arguments = [data, folder / "study", "--model", MODEL, "--adapter", folder / "adapter", *options]
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def study(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    result = convert(shared / "data", folder)
    assert result.exit_code == 0, result.output
    return Study(folder / "study")


def test_all_the_real_data_passes_the_bank_checks_and_the_audit(study):
    assert bank_problems(study) == []
    assert validate_scorers(study).failures == ()
    sizes = {name: len(items) for name, items in read_banks(study).items()}
    assert sizes == {"generation": 140, "evidence_card": 634, "citation": 428}
    assert {endpoint.task for endpoint in study.plan.endpoints} == sizes.keys()
    assert (study.root / study.protocol.arms[1].adapter / "adapter_config.json").is_file()


def test_every_annotated_value_is_a_whole_quantity_in_its_sentence(shared):
    corpus, found = shared / "data" / "sofc-exp", []
    for path in (corpus / "texts").iterdir():
        text = path.read_bytes().decode()
        sentences = {one.number: text[one.start : one.end] for one in read_sentences(corpus, path.stem)}
        frames = (corpus / "annotations" / "frames" / f"{path.stem}.csv").read_text().splitlines()
        for row in csv.reader(frames, delimiter="\t"):
            if row[0] == "SPAN" and row[2] == "VALUE":
                sentence = sentences[row[3]]
                found.append(scoring.quantity_in(sentence, sentence[int(row[4]) : int(row[5])]))
    assert found == [True] * 1119


def test_no_prompt_nears_the_context_limit_and_every_reference_fits_its_budget(study):
    from tokenizers import Tokenizer

    path = try_to_load_from_cache(MODEL, "tokenizer.json")
    if not isinstance(path, str):
        pytest.skip(f"needs the tokenizer of {MODEL} in the hub cache")
    tokenizer = Tokenizer.from_file(path)
    for name, items in read_banks(study).items():
        for item in items:
            assert sum(len(tokenizer.encode(message.content)) for message in item.messages()) < 8192 / 2
            assert (
                len(tokenizer.encode(*item.reference_outputs())) < study.protocol.tasks[name].max_new_tokens
            )


def test_a_cap_keeps_as_many_clusters_as_it_can(shared, tmp_path):
    assert convert(shared / "data", tmp_path, "--max-items", 20).exit_code == 0
    for items in read_banks(Study(tmp_path / "study")).values():
        assert len(items) == len(set(clusters_of(items).values())) == 20


def test_missing_data_and_a_folder_in_use_are_refused(tmp_path):
    missing = convert(tmp_path, tmp_path)
    assert (missing.exit_code, "sofc-exp" in missing.output) == (2, True)
    (tmp_path / "study" / "reports").mkdir(parents=True)
    in_use = convert(tmp_path, tmp_path)
    assert (in_use.exit_code, "not empty" in in_use.output) == (2, True)
