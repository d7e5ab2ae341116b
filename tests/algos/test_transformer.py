"""The transformer: what it learns, what it may not see, and that a killed fit goes on."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from algos.data.arrays import array_digest
from algos.data.dataset import Facts
from algos.data.histories import Histories
from algos.data.training_set import Journal, TrainingSet
from algos.neural.inputs import content_of, sequences_of
from algos.sources import SOURCES, ConfiguredSource, ask_sources
from algos.splits.folds import common_fold
from tests.support.made_up import all_scores, draw, fitted_source, from_lists, with_everything

torch = pytest.importorskip("torch")

SMALL = {"width": 32, "dropout": 0.0, "learning_rate": 0.02}


def sequences(lists):
    return sequences_of(Histories.of_everyone(from_lists(lists, ordered=True)))


def test_it_learns_what_depends_on_an_earlier_item():
    first = np.random.default_rng(0).integers(10, size=4000)
    lists = [[item, 20, 21, 10 + item] for item in first] + [[item, 20, 21] for item in range(10)]
    scores = all_scores(from_lists(lists, ordered=True), "transformer", **SMALL)[-10:]
    assert scores.sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert scores[:, :20].argmax(axis=1).tolist() == list(range(10, 20))


def test_it_learns_from_event_types_and_pauses():
    kind, long = np.random.default_rng(0).integers(2, size=(2, 6000))
    dataset = from_lists(
        [[0, 1, 2 + each] for each in kind + 2 * long],
        kind=np.column_stack([0 * kind, kind, 0 * kind]).ravel().astype(np.int16),
        time=np.column_stack([0 * long, 5 + 9000 * long, 9999 + 0 * long]).ravel().astype(float),
        kinds=("a", "b"),
        ordered=True,
    )
    plan, fitted = fitted_source("transformer", TrainingSet.of(dataset), **SMALL)
    asked = Histories.of(dataset, dataset.events.take(dataset.events.item < 2), np.arange(50))
    best = ask_sources(plan, fitted, asked)["transformer"].scorer.top(1, asked.seen)
    assert best.items.tolist() == (2 + kind + 2 * long)[:50].tolist()


def test_a_new_item_in_a_history_acts_as_its_content_suggests():
    random = np.random.default_rng(0)
    topic = np.arange(202) % 2
    vectors = np.vstack([np.eye(4)[topic], np.eye(4)[2:]]).astype(np.float32)
    lists = [[item, 202 + topic[item]] for item in random.integers(200, size=8000)] + [[200], [201]]
    dataset = from_lists(lists, ordered=True, items=Facts(vectors={"v": vectors}))
    assert all_scores(dataset, "transformer", **SMALL)[-2:, 202:].argmax(axis=1).tolist() == [0, 1]


def test_no_state_depends_on_a_later_event_or_on_another_user():
    from algos.neural.transformer import Transformer

    model = Transformer(np.zeros((9, 0), np.float32), 1, 8, 2, 6, 0.0)
    one, other = (
        model(sequences(lists), np.arange(6)[None])[0].detach().numpy()
        for lists in ([[1, 2], [3, 4, 5, 6]], [[7, 8], [3, 4, 0, 0]])
    )
    assert one[2:4] == pytest.approx(other[2:4], abs=1e-5)
    assert np.abs(one[4] - other[4]).max() > 0.1


@pytest.mark.parametrize("repeats", [False, True])
def test_with_every_item_drawn_the_loss_is_the_softmax(repeats):
    from algos.neural.training import Trainer
    from algos.neural.transformer import Transformer

    data, batch = sequences([[1, 2, 3, 0], [4, 1]]), np.array([[0, 1, 2, 4, -1]])
    model = Transformer(np.zeros((5, 0), np.float32), 1, 8, 1, 5, 0.0)
    trainer = Trainer(model=model, data=data, optimizer=None, negatives=5, repeats=repeats)
    scores = model(data, batch)[0, :4] @ model.item_vectors(torch.arange(5)).T
    for row, seen in enumerate(() if repeats else ([1], [1, 2], [1, 2, 3], [4])):
        scores[row, seen] = -torch.inf
    expected = torch.nn.functional.cross_entropy(scores, torch.tensor([2, 3, 0, 1]))
    loss = trainer.loss(data, batch, np.arange(5), np.ones(5))
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = (torch.autograd.grad(each, model.own)[0].numpy() for each in (loss, expected))
    assert next(gradients) == pytest.approx(next(gradients), abs=1e-5)


class Killed(Journal):
    def __init__(self, after):
        self.after, self.saved, self.epochs = after, None, 0

    def load(self):
        return self.saved

    def save(self, state):
        self.saved = {name: np.array(values) for name, values in state.items()}
        self.epochs += 1
        if self.epochs == self.after:
            raise KeyboardInterrupt


def test_a_killed_fit_goes_on_to_the_same_weights():
    source = SOURCES["transformer"]
    configured = ConfiguredSource(source, source.settings(epochs=5))
    train, journal = TrainingSet.of(with_everything()), Killed(after=2)
    with pytest.raises(KeyboardInterrupt):
        configured.pretrain(train, journal)
    resumed, whole = configured.pretrain(train, journal), configured.pretrain(train, Journal())
    assert journal.epochs == 5 and array_digest(resumed) == array_digest(whole)


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_it_fits_on_next_to_nothing(rows):
    dataset = with_everything()
    dataset = replace(dataset, events=dataset.events.take(np.arange(rows)))
    assert np.isfinite(all_scores(dataset, "transformer", epochs=1)).all()


@pytest.mark.parametrize("kind", ["last", "random", "cut"])
def test_the_first_fit_sees_no_row_that_any_hold_out_hides(kind):
    holdouts = draw(with_everything(), kind=kind, items=1)
    common = common_fold(holdouts).visible
    assert len(holdouts) > 1 and common.any()
    assert not any((common & ~each.visible).any() for each in holdouts)


def test_dropout_drops_its_share_and_keeps_the_mean():
    from algos.neural.transformer import Dropout

    ones = torch.ones(999, 101)
    kept = Dropout(0.25)(ones)
    assert kept.unique().tolist() == pytest.approx([0, 4 / 3])
    assert kept.mean().item() == pytest.approx(1, abs=0.01)
    assert Dropout(0.25).eval()(ones) is ones


def test_rare_tags_tell_items_apart_beside_one_that_all_have():
    tags = np.column_stack([np.ones(800), np.eye(400).repeat(2, axis=0)]).astype(np.float32)
    facts = Facts(tags={"common": csr_array(tags[:, :1]), "rare": csr_array(tags[:, 1:])})
    content = content_of(TrainingSet.of(from_lists([range(800)], items=facts)))
    cosines = content[0] @ content.T
    assert cosines[1] == pytest.approx(1, abs=1e-3) and cosines[2:].max() < 0.2


def test_only_a_fall_beyond_noise_counts_against_a_later_epoch():
    from algos.neural.fitting import last_good_epoch

    scores = [0.1, 0.2, 0.198, 0.15]
    assert [last_good_epoch(scores, users) for users in (0, 600, 100_000)] == [3, 2, 1]


def test_only_short_histories_of_rare_items_are_scored_by_cosines():
    sized = SOURCES["transformer"].settings().sized
    assert sized(9000, 1000, 500).cosine_scale > 0
    assert sized(9000, 1000, 50).cosine_scale == sized(9000, 100, 500).cosine_scale == 0
