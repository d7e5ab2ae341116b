"""What the report's names mean, for a reader who has not opened the manual."""

from blending.groups import Groups

REMEDIES = {
    "removed by a filter or diversity": "Weaken that step: see Filters below.",
    "ranked too low": "Give the ranker more to go on: item and user columns, a feature plug-in, or "
    "blend --best. No ranker wins all of this back, since it assumes perfect foresight.",
    "cut from the union": "Raise candidates under [blend].",
    "not eligible": "Check repeats and [candidates] against the contest's rules. If they are "
    "right, nothing can be done.",
    "no source proposes it": "Raise proposals under [blend], or add item text, tags, vectors or a "
    "source of your own.",
}
SOURCES = {
    "popular": "what most users have",
    "item_knn": "items that share users with the history's",
    "user_knn": "what users with a like history have",
    "item_knn_all": "item_knn, raised where tags agree",
    "user_knn_all": "user_knn, raised where tags agree",
    "hybrid_knn": "neighbours of what like users have",
    "same_tag": "items that share a tag or a word with the history",
    "tag_knn": "what users who follow the same tags have",
    "linked": "parents, children and siblings of the history's items",
    "rp3beta": "a random walk through shared users",
    "look_alike": "near-copies of the history's items",
    "own_market": "simple sources, without the auxiliary rows",
    "classifier": "trees that name an item from the user's columns",
    "segment_tags": "tags that users with the same facts favour",
    "vector_knn": "items whose vectors are near the history's",
    "own_text": "items whose text is like the user's",
    "next_item": "what others took next, or in the same basket",
    "again": "the user's own items",
    "basket_knn": "how often this user and like ones put it in a basket",
    "als": "matrix factorisation of who has what",
    "graph_filter": "the broad directions of the user-item graph",
    "content_map": "taste, predicted from content",
    "slim": "a sparse regression of each item on its neighbours",
    "ease": "a regression of each popular item on the others",
    "transformer": "a neural model of what comes next",
    "predicted_rating": "what the user would rate highly",
    "seed_associate_fit": "a user's regression on public ratings and on their favourites",
    "mean_of_means": "the mean of the overall, user and item means",
    "explicit_als": "biases and factors, by alternating regressions",
    "adaptive_pmf": "factors that learn their own penalties",
    "pmf": "factors, by gradient descent",
    "biased_pmf": "pmf with user and item biases",
    "constrained_pmf": "pmf in which users of the same items start alike",
    "svdpp": "biased_pmf that also reads which items were rated",
    "time_baseline": "biases that drift with time",
    "time_svdpp": "svdpp that drifts with time",
    "bayesian_fm": "a factorization machine over all columns",
}
_VIEWS = {
    "score": "the score",
    "share": "the score as a share of the list's best",
    "rank": "the place in the list",
    "largest": "the largest single contribution to the score",
    "contributions": "how many things add to the score",
}
_MEASURES = {
    "rows_per_user": "rows for each of its users",
    "repeats_at_once": "rate of being taken twice in a row",
    "ends_history": "rate of ending a history",
    "starts_history": "rate of starting a history",
    "lateness": "usual place in a history",
    "days_idle": "days since the last row",
    "days_known": "days since the first row",
    "audience_size": "users' mean history length",
    "mean_age": "rows' mean age",
    "share_of_steps": "share of recent baskets or visits",
    "share_of_own_steps": "share of the recent baskets that hold it",
    "returning_share": "share of recent rows from returning users",
    "unseen_count": "true count less its count in the data",
    "nearness": "how few steps ago",
    "first_step": "steps since the first time",
    "overdue": "days since the last time, against the usual gap",
}
_KINDS = {
    "item": "the item's {}",
    "against_history": "the item's {}, less the mean of the history's",
    "against_last": "the item's {}, less that of the last step",
    "tags": "how the item's {} overlap the history's",
    "repeat": "the user's past with the item: {}",
    "filter": "whether the filter {} marks it",
    "user": "the user's {}",
}


def group_meanings(groups: Groups) -> dict[str, str]:
    """Return each group's lengths of history."""
    return {
        "cold": "no history",
        "light": f"1 to {groups.light} items",
        "medium": f"{groups.light + 1} to {groups.medium} items",
        "heavy": f"over {groups.medium} items",
    }


def source_meaning(name: str) -> str:
    """Describe a source, a model or one of a source's further signals."""
    source, _, variant = name.partition(".")
    meaning = SOURCES.get(source, "a source of your own")
    return f"{meaning} ({variant.replace('_', ' ')})" if variant else meaning


def feature_meaning(name: str) -> str:
    """Describe a feature by the parts of its name."""
    kind, _, rest = name.partition(":")
    signal, _, view = name.rpartition(":")
    if kind in _KINDS:
        measure = rest.removeprefix("catalogue:")
        words = _MEASURES.get(measure) or measure.replace(":", ", ").replace("_", " ")
        return _KINDS[kind].format(rest.rpartition(":")[0] + " tags" if kind == "tags" else words)
    whose = "all sources' lists, fused" if signal == "fusion" else source_meaning(signal)
    return f"{whose}: {_VIEWS.get(view, view)}"
