"""Contests of new items and new users: vectors, embeddings, and hold-outs that imitate them."""

import io
import json
import os
import sys

import numpy as np
import pytest

from tests.support.folder import LISTS, by_item, parquet

TOPICS, N_OLD, N_NEW, N_USERS = 12, 360, 90, 900
ITEMS = '[[items]]\npath = "items.csv"\nid = "item"\n'
NEW = '[candidates]\npath = "new.txt"\nformat = "lists"\n'
MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def lines(lists):
    return "".join(f"{user}:{','.join(map(str, own))}\n" for user, own in lists.items())


@pytest.fixture
def topical(folder):
    """Each user keeps to one topic, which an item's vector and title give away. Returns the key."""
    random = np.random.default_rng(0)
    topic = np.arange(N_OLD + N_NEW) % TOPICS
    vectors = random.normal(size=(TOPICS, 16))[topic] + random.normal(0, 0.7, (len(topic), 16)) + 3
    taken = {
        u: random.choice(np.flatnonzero(topic == u % TOPICS), 10, False) for u in range(N_USERS)
    }
    folder.fill(
        log_txt=lines({user: own[own < N_OLD] for user, own in taken.items()}),
        items_csv="item,title\n" + "".join(f"{i},w{i} about t{t}\n" for i, t in enumerate(topic)),
        items_npy=npy(vectors),
        new_txt="".join(f"{item}\n" for item in range(N_OLD, len(topic))),
    )
    return folder.write(
        "key.txt", lines({u: own[own >= N_OLD] for u, own in taken.items() if own.max() >= N_OLD})
    )


def entered(folder, key, config):
    folder.fill(config.replace("map@3", "recall@5"))
    result = json.loads(folder.cli("blend", *folder.options, "--json").stdout)
    folder.cli("check", result["submission"], *folder.options)
    scored = folder.cli("score", result["submission"], "--key", key, *folder.options, "--json")
    return result, json.loads(scored.stdout)["score"]


@pytest.mark.parametrize(
    ("content", "holdout"),
    [
        ('vectors = "items.npy"', NEW + '[holdout]\nkind = "new_items"'),
        ('text = "title"', '[holdout]\nkind = "new_items"\nshare = 0.1'),
        ('vectors = "items.npy"', NEW),
    ],
    ids=["vectors", "words and a smaller share", "stand-ins in a random hold-out"],
)
def test_new_items_are_found_and_the_estimate_holds(folder, topical, content, holdout):
    result, real = entered(folder, topical, f"{LISTS}{ITEMS}{content}\n{holdout}\n")
    # A topic has 7.5 new items, so five from the right one find two thirds. Chance finds 6%.
    assert real > 0.6
    assert result["interval"][0] < real < result["interval"][1]


def test_a_user_with_no_history_gets_what_their_own_words_ask_for(folder, topical):
    users = "user,wish\n" + "".join(f"{u},more t{u % TOPICS} please\n" for u in range(N_USERS + 24))
    cold = range(N_USERS, N_USERS + 24)
    folder.fill(users_csv=users, targets_txt="".join(f"{user}\n" for user in [*range(50), *cold]))
    key = folder.write(
        "key.txt", lines({u: range(u % TOPICS, N_OLD + N_NEW, TOPICS) for u in cold})
    )
    config = (
        LISTS
        + ITEMS
        + 'text = "title"\n[[users]]\npath = "users.csv"\nid = "user"\ntext = "wish"\n'
    )
    real = entered(folder, key, config + '[targets]\npath = "targets.txt"\nformat = "lists"\n')[1]
    assert real == pytest.approx(5 / 37.5, rel=0.02)


def test_new_items_must_exist(folder):
    folder.fill(LISTS + '[holdout]\nkind = "new_items"\n', log_txt="1:a,b\n2:b,c\n")
    message = folder.cli("blend", *folder.options, status=2).stderr
    assert "line 6" in message and "no interaction" in message


VECTORS = {"a": [1.0, 2.5], "b": [-3.0, 0.5], "c": [0.25, 4.0]}


@pytest.mark.parametrize(
    ("name", "content", "vectors"),
    [
        ("items.csv", 'item,v\na,"[1, 2.5]"\nb,"[-3, 0.5]"\nc,"[0.25, 4]"\n', "v"),
        ("items.csv", "item;V10;V9\r\nc;4;0,25\r\na;2,5;1\r\nb;0,5;-3\r\n", "v*"),
        ("items.parquet", parquet(item=list(VECTORS), v=list(VECTORS.values())), "v"),
        ("items.csv", "item,x\na,1\nb,1\nc,1\n", "v.npy"),
    ],
    ids=["text lists", "pattern", "parquet lists", "npy"],
)
def test_vectors_are_read_alike_in_every_form(folder, name, content, vectors):
    folder.write(name, content)
    config = LISTS + ITEMS.replace("items.csv", name) + f'vectors = "{vectors}"\n'
    contest = folder.load(config, log_txt="1:a,b\n2:c,d\n", v_npy=npy(list(VECTORS.values())))
    found = by_item(contest, contest.dataset.items.vectors[vectors])
    assert np.isnan(found.pop("d")).all() and found == VECTORS


@pytest.mark.parametrize(
    ("vectors", "array", "said"),
    [
        ("v", np.ones((3, 2)), "items.csv, line 4"),
        ("v.npy", np.ones((4, 2)), "holds 4 vectors, but items.csv has 3 rows"),
        ("v.npy", np.ones(3), "the shape (3,)"),
        ("v.npy", np.array([[1], [np.inf], [2]]), "vector 2 holds an infinite"),
        ("v.npy", np.array([[1, 2], [3], [4]], object), "cannot be read as vectors"),
    ],
)
def test_bad_vectors_stop_the_run(folder, vectors, array, said):
    table = 'item,v\na,"[1, 2]"\nb,"[3, 4]"\nc,"[5, 6, 7]"\n'
    config = LISTS + ITEMS + f'vectors = "{vectors}"\n'
    folder.fill(config, log_txt="1:a,b\n2:c\n", items_csv=table, v_npy=npy(array))
    assert said in folder.cli("blend", *folder.options, status=2).stderr


def test_vectors_learned_from_the_interactions_are_dropped_and_content_is_kept(folder):
    random = np.random.default_rng(0)
    content = random.normal(size=(600, 8))
    seen = random.normal(size=(1500, 8)) @ content.T / 2 + random.gumbel(size=(1500, 600))
    seen = seen >= np.sort(seen)[:, [-5]]
    learned = np.linalg.svd(1.0 * seen, full_matrices=False)[2][:32].T
    contest = folder.load(
        LISTS + ITEMS + 'vectors = ["content.npy", "learned.npy"]\n',
        log_txt=lines(dict(enumerate(map(np.flatnonzero, seen)))),
        items_csv="item,x\n" + "".join(f"{item},1\n" for item in range(600)),
        content_npy=npy(content * seen.any(axis=0)[:, None]),
        learned_npy=npy(learned * seen.any(axis=0)[:, None]),
    )
    assert list(contest.dataset.items.vectors) == ["content.npy"]
    assert 'allow_leaks = ["learned.npy"]' in folder.notes


def test_init_finds_the_vectors_and_the_new_items(folder, topical):
    written = folder.cli("init", folder.path, "--out", folder.path).stdout
    for line in (
        'vectors = ["items.npy"]',
        'path = "new.txt"',
        'kind = "new_items"',
        "[embeddings]",
    ):
        assert line in written


def embedding(model):
    return f'{LISTS}{ITEMS}text = "title"\n[embeddings]\nmodel = "{model}"\n'


def test_a_missing_extra_stops_the_run_before_any_file_is_read(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    folder.fill(embedding(MODEL))
    assert 'pip install ".[neural]"' in folder.cli("blend", *folder.options, status=2).stderr


def test_a_model_that_cannot_be_loaded_stops_it_too(folder):
    pytest.importorskip("sentence_transformers")
    folder.write("model/config.json", "{}")
    folder.fill(embedding("model"))
    message = folder.cli("blend", *folder.options, status=2).stderr
    assert "line 10" in message and "cannot be loaded" in message


@pytest.mark.skipif("CONTEST_DOWNLOADS" not in os.environ, reason="it downloads a model")
def test_text_is_embedded_once_whatever_else_changes(folder, monkeypatch):
    library = pytest.importorskip("sentence_transformers")
    encode, encoded = library.SentenceTransformer.encode, []

    def counting(model, texts, **options):
        encoded.extend(texts)
        return encode(model, texts, **options)

    monkeypatch.setattr(library.SentenceTransformer, "encode", counting)
    titles = "item,title\na,Puppies\nb,Violins\nc,Dogs\nd,Cellos\ne,Puppies\nf,\n"
    folder.fill(
        embedding(MODEL).replace("@3", "@1") + NEW,
        log_txt="1:a\n2:b\n",
        items_csv=titles,
        new_txt="c\nd\n",
    )
    folder.cli("blend", *folder.options)
    assert (folder.workspace.out / "results.txt").read_text() == "1:c\n2:d\n"
    folder.fill(embedding(MODEL), items_csv=titles + "g,Kittens\n")
    folder.cli("blend", *folder.options, "--seed", 1)
    assert sorted(encoded) == ["Cellos", "Dogs", "Kittens", "Puppies", "Violins"]
