"""The example configs for requests, on made-up folders in their contests' real layouts."""

import json
import zipfile

import numpy as np
import pandas as pd

from tests.end_to_end.test_examples import blend
from tests.support.requests import made_up_log, split


def by_request(rows, **more):
    rows = rows.assign(when=pd.to_datetime(rows.time, unit="s"))
    lists = {name: (name, list) for name in ("item", "clicked")}
    firsts = {name: (name, "first") for name in ("user", "when")}
    return rows.groupby("request", as_index=False).agg(**firsts, **lists).assign(**more)


def liked(user):
    return list(range(user % 4, 400, 4))[user : user + 12]


def assert_ranks_find_the_clicks(text, test):
    lines = [line.split(" ") for line in text.splitlines()]
    assert [int(name) for name, _ in lines] == list(test.request)
    ranks = [json.loads(own) for _, own in lines]
    assert [sorted(own) for own in ranks] == [list(range(1, len(own) + 1)) for own in test.item]
    pairs = zip(ranks, test.clicked, strict=True)
    assert np.mean([(own[clicked.index(1)] - 1) / (len(own) - 1) for own, clicked in pairs]) < 0.3


def test_ebnerd(folder):
    for name, rows in zip(("train", "test"), split(made_up_log(900, liking=4)), strict=True):
        own = by_request(rows, read_time=5.0, scroll_percentage=np.nan, age=None, device_type=1)
        own = own.assign(
            session_id=own.request // 2, is_subscriber=own.user > 30, age=own.user * 1.0
        )
        pairs = zip(own.item, own.clicked, strict=True)
        own["article_ids_clicked"] = [[items[clicked.index(1)]] for items, clicked in pairs]
        names = {"request": "impression_id", "user": "user_id", "when": "impression_time"}
        table = own.rename(columns=names | {"item": "article_ids_inview"}).drop(columns="clicked")
        (folder.path / name).mkdir()
        table = table.drop(columns=["article_ids_clicked"] * (name == "test"))
        table.to_parquet(folder.path / name / "behaviors.parquet")
        times = list(pd.date_range("2023-10-01", periods=12))
        history = pd.DataFrame({"user_id": range(40), "impression_time_fixed": [times] * 40})
        history["article_id_fixed"] = history.user_id.map(liked)
        history.to_parquet(folder.path / name / "history.parquet")
    articles = pd.DataFrame(
        {"article_id": range(400), "published_time": times[0], "premium": False}
    )
    articles = articles.assign(category=articles.article_id % 4, title="Nyt fra byen")
    articles.to_parquet(folder.path / "articles.parquet")
    with zipfile.ZipFile(blend(folder, "ebnerd")) as archive:
        assert_ranks_find_the_clicks(archive.read("predictions.txt").decode(), own)


def test_mind(folder):
    for name, rows in zip(("train", "test"), split(made_up_log(900, liking=4)), strict=True):
        own, lines = by_request(rows), []
        own["request"] = range(1, len(own) + 1)
        for each in own.itertuples():
            labels = [f"-{label}" * (name == "train") for label in each.clicked]
            shown = " ".join(f"N{i}{label}" for i, label in zip(each.item, labels, strict=True))
            history = " ".join(f"N{item}" for item in liked(each.user)) * (each.user > 2)
            when = f"{each.when:%m/%d/%Y %I:%M:%S %p}"
            lines.append(f"{each.request}\tU{each.user}\t{when}\t{history}\t{shown}\n")
        (folder.path / name).mkdir()
        (folder.path / name / "behaviors.tsv").write_text("".join(lines))
        news = (f'N{n}\tc{n % 4}\ts{n % 8}\t"Big" news {n}\t\tu\t[]\t[]\n' for n in range(400))
        (folder.path / name / "news.tsv").write_text("".join(news))
    assert_ranks_find_the_clicks(blend(folder, "mind").read_text(), own)


def test_flightrank(folder):
    log = made_up_log(1200, price=3)
    log = log.assign(request=log.request // 2)  # longer lists, with two choices
    first = log.groupby("request").transform("first")
    flights = pd.DataFrame(
        {
            "Id": range(len(log)),
            "ranker_id": log.request.map("{:032x}".format),
            "profileId": first.user,
            "requestDate": pd.to_datetime(first.time, unit="s"),
            "totalPrice": log.price - log.groupby("time").price.transform("mean") + 100,
            "taxes": 10.0,
            "companyID": first.user % 5,
            "searchRoute": "MOWLED",
            "legs0_segments0_marketingCarrier_code": log.genre,
            "selected": log.clicked,
        }
    )
    train, test = (flights.loc[part.index] for part in split(log))
    train.to_parquet(folder.path / "train.parquet")
    test.drop(columns="selected").to_parquet(folder.path / "test.parquet")
    written = pd.read_csv(blend(folder, "flightrank"), dtype={"ranker_id": str})
    assert list(written) == ["Id", "ranker_id", "selected"] and list(written.Id) == list(test.Id)
    assert written.selected.equals(written.groupby("ranker_id").selected.rank().astype(int))
    assert (written.selected[test.selected.to_numpy() > 0] <= 3).mean() > 0.7
