"""The arithmetic of sharing a score out, and which topic a feature belongs to."""

import numpy as np
import pytest

from blending.attribution import shapley, typical
from blending.features.table import Feature, FeatureTable
from contest.commands.explain.display import sections
from contest.commands.explain.results import Listed, ListExplanation, Reason, Seen
from contest.commands.explain.topics import Topic, topic_of
from contest.escapes import printable
from tests.support.made_up import declared, scored


def test_shapley_values_match_a_case_worked_by_hand():
    # 2a + bc + 3d from (0, 1, 1, 0) to (1, 2, 4, 1): b gains 1 alone and 4 after c; c, 3 and 6.
    def predict(x):
        return 2 * x[0] + x[1] * x[2] + 3 * x[3]

    actual, usual = np.array([[1.0, 2, 4, 1]]).T, np.array([[0.0, 1, 1, 0]]).T
    families = [np.array([0, 3]), np.array([1]), np.array([2])]
    assert shapley(predict, actual, usual, families)[:, 0] == pytest.approx([5, 2.5, 4.5])


@pytest.mark.parametrize("seed", range(3))
def test_shapley_values_add_up_and_pass_over_what_is_not_read(seed):
    random = np.random.default_rng(seed)
    layer, (actual, usual) = random.normal(size=(6, 8)), random.normal(size=(2, 9, 20))

    def predict(x):
        return np.maximum(layer @ x[:8], 0).prod(axis=0) + x[0]

    values = shapley(predict, actual, usual, np.split(np.arange(9), [2, 3, 6, 8]))
    assert values.sum(axis=0) == pytest.approx(predict(actual) - predict(usual))
    assert not values[-1].any()


def test_the_typical_candidate_is_each_querys_own_median():
    lists = scored({0: 1, 1: 1, 2: 1}, {}, {0: 1, 1: 1})
    table = FeatureTable(
        lists, declared("a", "b"), np.array([[9, 1, 5, 7, 3], [0, 0, 1, 2, 2]], np.float32)
    )
    assert typical(table, np.array([0, 1, 4])).tolist() == [[5, 5, 3], [0, 0, 2]]


@pytest.mark.parametrize(
    ("feature", "topic"),
    [
        (("signal", "rp3beta.reverse", "rp3beta"), Topic("together")),
        (("share", "same_tag.a.b:c", "same_tag"), Topic("tag", "a.b:c")),
        (("tags", "cosine", "", "a.b:c"), Topic("tag", "a.b:c")),
        (("item", "a.b:c.reach", "", "a.b:c"), Topic("tag", "a.b:c")),
        (("signal", "same_tag.recent", "same_tag"), Topic("tags")),
        (("signal", "popular.by_age", "popular"), Topic("segment", "age")),
        (("item", "number", "", "price"), Topic("fact", "price")),
        (("item", "exposure", "slim"), Topic("usage")),
        (("repeat", "overdue"), Topic("again")),
        (("share", "my_idea", "my_idea"), Topic("own", "my_idea")),
        (("item", "size", "my_idea"), Topic("own", "my_idea")),
    ],
)
def test_a_feature_has_the_topic_of_its_source_or_column(feature, topic):
    assert topic_of(Feature("", *feature), ["a.b:c", "genre"]) == topic


def test_only_characters_that_steer_a_terminal_are_spelt_out():
    assert printable("a\x1b[2J\n\x9b\u202eb") == r"a\x1b[2J\n\x9b\u202eb"
    assert printable("猫\u00a0می\u200cشود") == "猫\u00a0می\u200cشود"


def test_a_history_that_is_cut_keeps_the_items_that_reasons_name():
    reasons = [Reason(text="already in the history", share=1, because_of="7")]
    listed = Listed(item="7", rank=1, written_as="7", reasons=reasons, lowered=[], parts={})
    user = ListExplanation(
        user="u",
        group="medium",
        method="fusion",
        is_target=True,
        in_submission=True,
        history=[Seen(item=str(n), rows=1) for n in range(9)],
        items=[listed],
    )
    past = sections(user, 2)[0]
    assert (past.title, [row.name for row in past.rows]) == (
        "History (3 of 9 items)",
        ["0", "1", "7"],
    )
