import pytest

from corpora import make_utterances, write_mls
from plans import make_plan


@pytest.fixture(scope="session")
def utterances():
    return make_utterances(speakers=80, chapters=3, per_chapter=12, duration=8.0)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, utterances):
    return write_mls(tmp_path_factory.mktemp("corpus") / "mls_english_opus", utterances)


@pytest.fixture(scope="session")
def sizes():
    return {"partitions": {"eval": {"bonafide": 300, "spoofs_per_attack": 120}}}


@pytest.fixture(scope="session")
def plan(tmp_path_factory, corpus, sizes):
    return make_plan(corpus, tmp_path_factory.mktemp("plan") / "out", **sizes)
