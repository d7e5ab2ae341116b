"""`user_knn`, trusting a neighbour more when their items have the same tags and words too."""

from pydantic import NonNegativeFloat
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates
from algos.data.dataset import Facts
from algos.data.matrices import unit_rows, with_values
from algos.data.tags import joined, lacks_tags, tag_columns
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct, row_dots
from algos.sources.base import Question, Settings, Signal, Source


class UserKnnAllSettings(Settings):
    boost: NonNegativeFloat = 2.0


def _profiles(seen: csr_array, facts: Facts) -> csr_array:
    """Return a unit vector per user and column: the share of their items with each tag."""
    return joined([unit_rows(seen @ tags) for tags in tag_columns(facts).values()])


def fit(train: TrainingSet, settings: UserKnnAllSettings) -> Arrays:
    """Profile every user."""
    return {"profiles": _profiles(train.fitted["user_knn"]["items"], train.dataset.items)}


def ask(fitted: Arrays, question: Question, settings: UserKnnAllSettings) -> dict[str, Signal]:
    """Multiply each neighbour's vote by (1 + boost * the sum of the profiles' cosines) squared."""
    histories, plain = question.histories, question.product("user_knn")
    own = _profiles(histories.seen, histories.dataset.items)
    likeness = row_dots(own, fitted["profiles"], Candidates.from_sparse(plain.left)).total
    votes = with_values(plain.left, plain.left.data * (1 + settings.boost * likeness) ** 2)
    return {"": Signal(SparseProduct(votes, plain.right))}


SOURCE = Source(
    name="user_knn_all",
    settings=UserKnnAllSettings,
    fit=fit,
    ask=ask,
    missing=lacks_tags,
    depends_on=("user_knn",),
)
