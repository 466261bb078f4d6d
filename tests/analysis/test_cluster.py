import json

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import rather
from rather.features.clusters import geometry
from rather.features.clusters.words import commonest_by_tag
from tests import tiny
from tests.analysis import planted_groups as planted

SMALL = {"fact": "she", "foils": planted.FOILS, "clusters": 3, "contexts": 12, "part_size": 5}
TREEBANK = """# text = The dog can't go. the dog, the cat
1 The _ DET _ _ _ _ _ _
2 dog _ NOUN _ _ _ _ _ _
3-4 can't _ _ _ _ _ _ _ _
3 ca _ AUX _ _ _ _ _ _
4 n't _ PART _ _ _ _ _ _
5 go _ VERB _ _ _ _ _ _
5.1 went _ VERB _ _ _ _ _ _
6 . _ PUNCT _ _ _ _ _ _

1 the _ DET _ _ _ _ _ _
2 dog _ NOUN _ _ _ _ _ _
3 the _ DET _ _ _ _ _ _
4 cat _ NOUN _ _ _ _ _ _
5 Zebra _ PROPN _ _ _ _ _ _
""".replace(" ", "\t")


def groups(target):
    return sorted(sorted(each.foils) for each in target.clusters)


def small(out, model=None, **changes):
    return rather.cluster(
        model or planted.language_model(), planted.lines(), out, **SMALL | changes
    )


@pytest.mark.parametrize("method", ["erasure", "input-x-gradient", "gradient-norm"])
@pytest.mark.slow
def test_planted_groups_are_found_where_the_embeddings_hide_them(method, tmp_path):
    target = small(tmp_path, method=method)["she"]
    assert groups(target) == sorted(map(sorted, planted.GROUPS))
    assert target.halves.rand == target.restarted == 1 and target.embeddings.rand < 0.3
    for each in target.clusters:
        assert each.stability == 1 and each.tightness > 0.9 and each.embedding_overlap < 0.7
    assert {"dog", *target.nearest("dog")[:5]} == planted.GROUPS[0]


def test_a_tight_group_is_whole_where_clusters_cut_it(tmp_path):
    target = small(tmp_path, clusters=9)["she"]
    assert len({target.cluster_of(foil).foils for foil in planted.GROUPS[0]}) > 1
    assert all(set(target.group_of(foil).foils) == planted.GROUPS[0] for foil in planted.GROUPS[0])


@pytest.mark.slow
def test_the_report_equals_one_explanation_at_a_time(tmp_path):
    model, texts = planted.language_model(), ["a good dog", "the cat is here", "stop the red dog"]
    target = rather.cluster(model, [f"{text} she" for text in texts], tmp_path, **SMALL)["she"]
    rows = {}
    for foil in planted.FOILS:
        scores = [model.explain(text, "she", foil).scores for text in texts]
        rows[foil] = np.concatenate([each / np.linalg.norm(each) for each in scores])
    words, spread = np.array(" ".join(texts).split()), np.var([*rows.values()], axis=0).sum()

    for each in target.clusters:
        own = np.array([rows[foil] for foil in each.foils])
        assert (np.diff(np.linalg.norm(own - own.mean(0), axis=1)) > -1e-5).all()
        assert each.tightness == pytest.approx(1 - own.var(0).sum() / spread, abs=1e-4)
        for cue in (*each.relies_on, *each.set_apart_by):
            assert cue.score == pytest.approx(own[:, words == cue.text].mean(), abs=1e-4)
        for example in each.examples:
            again = model.explain(example.segments[0].text, "she", example.foil)
            assert example.foil in each.foils
            np.testing.assert_allclose(example.scores, again.scores, atol=1e-4)
            assert example.foil_probability == pytest.approx(again.foil_probability, rel=1e-3)
    by_distance = sorted(rows, key=lambda foil: np.linalg.norm(rows[foil] - rows["cat"]))
    assert target.nearest("cat") == by_distance[1:7]


def test_a_classifiers_labels_cluster_by_the_word_that_rules_them_out(tmp_path):
    report = rather.cluster(planted.classifier(), planted.texts(), tmp_path, fact="OTHER")
    target = report["other"]
    assert groups(target) == [[f"{t} {n}" for n in range(4)] for t in sorted(planted.TOPICS)]
    for topic, word in planted.TOPICS.items():
        found = target.cluster_of(f"{topic} 0")
        assert found.relies_on[0].text == found.set_apart_by[0].text == word
    assert target.embeddings is None and "than the 500 asked for" in report.warnings[0]
    with pytest.raises(rather.RatherError, match="fewer than two contexts for 'food 1'"):
        rather.cluster(planted.classifier(), planted.texts(), tmp_path / "b", fact="food 1")


def test_a_classifiers_last_layer_is_its_control(tmp_path):
    model = rather.wrap(*tiny.build("bert", "classifier", labels=list("abcdefg")))
    rows = [{"text": line, "text_pair": "a dog"} for line in [*planted.lines(20), "cat " * 200]]
    fact = model.candidates((rows[0]["text"], "a dog"))[0].text
    report = rather.cluster(model, rows, tmp_path, fact=fact)
    assert report[fact].embeddings is not None and len(report[fact].foils) == 6
    assert "refused 1 rows" in report.warnings[0]


def test_foils_are_frequent_words_then_the_vocabulary_and_never_the_fact(tmp_path):
    lines, notes = [f"the cat the {word} zyzzyva the dog" for word in ("cat", "key")], []
    options = {"fact": ["dog", "zyzzyva"], "foils": 6, "note": notes.append}
    report = rather.cluster(planted.language_model(), lines, tmp_path, **options)
    assert report["dog"].foils[:3] == ("the", "cat", "key") and "dog" not in report["dog"].foils
    assert report["zyzzyva"].foils[:4] == ("the", "cat", "dog", "key")
    assert [len(set(each.foils)) for each in report.targets] == [6, 6]
    assert any("vocabulary adds 3" in note for note in notes)
    assert "Fewer than 30 contexts: dog (2), zyzzyva (2)" in report.warnings[0]


@pytest.mark.slow
def test_a_stopped_job_resumes_and_other_clusters_explain_nothing(tmp_path, monkeypatch, cli):
    whole, model, calls = small(tmp_path / "whole"), planted.language_model(), []
    explain = model.explain_against

    def stopping(*arguments, **options):
        if len(arguments[1]) > 1:  # the first look at the options has one foil
            calls.append(arguments)
        if len(calls) == 8:
            calls.append("stopped")
            raise KeyboardInterrupt
        return explain(*arguments, **options)

    monkeypatch.setattr(model, "explain_against", stopping)
    with pytest.raises(KeyboardInterrupt):
        small(tmp_path / "cut", model)
    assert "unfinished" in cli("show", tmp_path / "cut").err
    assert "Unfinished: 5 of 12" in cli("show", tmp_path / "cut", "--partial").err
    assert small(tmp_path / "cut", model).to_dict() == whole.to_dict()
    assert len(small(tmp_path / "cut", model, clusters=5)["she"].clusters) == 5
    assert len(calls) == 8 + 1 + 7
    with pytest.raises(rather.RatherError, match="was made with"):
        small(tmp_path / "cut", seed=1)


@pytest.mark.slow
def test_on_ray(tmp_path, monkeypatch, ray_home):
    monkeypatch.setenv("HOME", ray_home)
    pytest.importorskip("ray")
    folder = tiny.save(tmp_path / "m", "gpt2", "causal-lm")
    here = small(tmp_path / "here", folder)["she"]
    there = small(tmp_path / "there", folder, ray="local", workers=1)["she"]
    assert groups(there) == groups(here) and there.neighbours == here.neighbours


@pytest.mark.slow
def test_the_command_with_parts_of_speech_and_a_file_of_foils(cli, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(planted.lines(200)))
    (treebank := tmp_path / "en.conllu").write_text(TREEBANK)
    (foils := tmp_path / "foils.txt").write_text("\n".join([*planted.FOILS, "red house"]))
    options = "--pos", treebank, "--per-pos", 1, "--foils", foils, "--contexts", 3, "--json"
    model, out = tiny.save(tmp_path / "m", "llama", "causal-lm"), tmp_path / "out"
    ran = cli("cluster", model, corpus, "--fact", "she", "--out", out, *options)
    assert ran.code == 0 and "fewer than two contexts: Zebra" in ran.err
    report = rather.read(out / "report.json")
    assert report.to_dict() == json.loads(ran.out)
    tags = {each.fact: each.tags for each in report.targets}
    assert tags == {"she": (), "the": ("DET",), "dog": ("NOUN",), "go": ("VERB",)}
    assert report["she"].embeddings is None and len(report.to_frame()) == 2 * 19 + 2 * 18
    assert "Why “go” rather than each of 18 foils?" in cli("show", out).out


def test_a_damaged_treebank_is_refused_with_its_line(tmp_path):
    (treebank := tmp_path / "en.conllu").write_text(TREEBANK.replace("2\tdog", "2 dog"))
    with pytest.raises(rather.RatherError, match=r"Line 3 .* is not CoNLL-U"):
        commonest_by_tag(treebank, [], 1, print)


def test_spacy_tags_the_corpus():
    pytest.importorskip("en_core_web_sm")
    lines = ["The dog can't see the dog's red ball."]
    found = commonest_by_tag("en_core_web_sm", lines, 1, print)
    assert found["dog"] == ["NOUN"] and found["red"] == ["ADJ"] and "ca" not in found


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fact": ()}, "Name a word"),
        ({"fact": "zebra"}, "fewer than two contexts for 'zebra'"),
        ({"foils": ["dog", "cat", "she"], "clusters": None}, "needs 3 foils"),
        ({"foils": 10**6}, "At most 50,000"),
        ({"clusters": 18}, "fewer clusters"),
        ({"contrastive": False}, "no foils"),
        ({"exact": True}, "running text"),
        ({"erase": "mask"}, "cannot erase"),
        ({"metod": "erasure"}, "Unknown option"),
    ],
)
def test_refusals_leave_the_folder_free(changes, message, tmp_path):
    with pytest.raises(rather.RatherError, match=message):
        small(tmp_path, **changes)
    assert not list(tmp_path.glob("parts/*"))


def test_a_masked_model_is_refused(tmp_path):
    with pytest.raises(rather.RatherError, match="causal language model"):
        small(tmp_path, tiny.model("bert", "masked-lm"))


@pytest.mark.parametrize("foils", [12, 200])
@pytest.mark.parametrize("rank", [6, 60])
def test_compression_keeps_distances_or_says_what_it_lost(foils, rank):
    random = np.random.default_rng(0)
    whole = random.normal(size=(foils, rank)) @ random.normal(size=(rank, 100)) + 5
    joined = geometry.Concatenation(width=8)
    for block in np.split(whole, 20, axis=1):
        joined.add(block)
    ours, exact = pdist(joined.rows(), "sqeuclidean"), pdist(whole, "sqeuclidean")
    assert joined.rows().shape == (foils, 8) and (ours <= exact + 1e-6).all()
    assert np.square(joined.rows()).sum() / joined.variance == pytest.approx(
        ours.sum() / exact.sum()
    )
    assert np.allclose(ours, exact) == (rank <= 8)


def test_the_map_keeps_groups_apart_beyond_its_sample(monkeypatch):
    monkeypatch.setattr(geometry, "_LANDMARKS", 60)
    random, labels = np.random.default_rng(0), np.repeat(np.arange(3), 100)
    rows = 5 * random.normal(size=(3, 20))[labels] + random.normal(size=(300, 20))
    points = geometry.layout(rows - rows.mean(0), 0)
    assert points.min() >= 0 and points.max() <= 1
    assert (labels[geometry.nearest(points, np.arange(300))] == labels[:, None]).all()


def test_a_tight_group_needs_both_halves():
    rng = np.random.default_rng(0)
    halves = [rng.normal(size=(60, 20)) for _ in range(2)]
    for half in halves:
        half[:4] = half[0] + 0.01 * half[:4]
    halves[0][10:14] = halves[0][10] + 0.01 * halves[0][10:14]
    ((rows, stability),) = geometry.tight_groups(np.hstack(halves), halves)
    assert set(rows) >= {0, 1, 2, 3} and len(rows) <= 5 and stability >= 2 / 3
