"""Models that learn from rated events and predict the rating of (user, item, time) rows."""

from algos.ratings.bayesian_fm import BayesianFm
from algos.ratings.mean_of_means import MeanOfMeans
from algos.ratings.model import RatingModel
from algos.ratings.ridge import AdaptivePmf, ExplicitAls
from algos.ratings.seed_associate_fit import SeedAssociateFit
from algos.ratings.sgd import (
    BiasedPmf,
    ConstrainedPmf,
    Pmf,
    SvdPlusPlus,
    TimeBaseline,
    TimeSvdPlusPlus,
)

MODELS: dict[str, type[RatingModel]] = {
    model.name: model
    for model in (
        MeanOfMeans,
        ExplicitAls,
        Pmf,
        BiasedPmf,
        AdaptivePmf,
        ConstrainedPmf,
        SvdPlusPlus,
        TimeBaseline,
        TimeSvdPlusPlus,
        BayesianFm,
        SeedAssociateFit,
    )
}
