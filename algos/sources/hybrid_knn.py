"""`user_knn_all`'s best items, expanded through their `item_knn_all` neighbours."""

from pydantic import PositiveInt

from algos.data.arrays import Arrays
from algos.data.matrices import row_shares
from algos.data.tags import lacks_tags
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source


class HybridKnnSettings(Settings):
    seeds: PositiveInt = 20


def ask(fitted: Arrays, question: Question, settings: HybridKnnSettings) -> dict[str, Signal]:
    """Treat the neighbours' favourites as if they were the history."""
    histories = question.histories
    seeds = question.product("user_knn_all").top(settings.seeds, histories.seen)
    left = row_shares(seeds.as_sparse(histories.dataset.n_items))
    return {"": Signal(SparseProduct(left, question.product("item_knn_all").right))}


SOURCE = Source(
    name="hybrid_knn",
    settings=HybridKnnSettings,
    ask=ask,
    missing=lacks_tags,
    depends_on=("item_knn_all", "user_knn_all"),
)
