"""A seeded synthetic contest in FlightRank's layout: long lists of offers, and 120 columns."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from algos.parallel import blocks

SEARCHES, TARGET_SHARE = 105_000, 0.39  # which gives 18 and 7 million rows
CONFIG = """\
# Synthetic data in FlightRank's layout. Nothing in it is real.
metric = "hitrate@3"

[requests]
path = "train.parquet"
id = "ranker_id"
user = "profileId"
time = "requestDate"
item = "Id"
label = "selected"
numbers = ["totalPrice", "taxes", "*_number"]
tags = ["companyID", "searchRoute", "*_code"]

[targets]
path = "test.parquet"

[scoring]
shortest_list = 11

[submission]
file = "submission.csv"
format = "rows"
header = ["Id", "ranker_id", "selected"]
value = "rank"
"""
_CODES = {"carrier": 150, "operator": 200, "aircraft": 100, "from": 600, "to": 600, "flight": 8000}
_NUMBERS = {"minutes": 600, "bags": 3, "cabin": 4, "seats": 10, "weight": 30, "terminal": 5}
_SEGMENTS = (1, 0.25, 0.03, 0.002)  # the share of legs that have each


def _codes(numbers, known=True):
    names = pa.array([f"C{number}" for number in range(numbers.max() + 1)])
    return pa.DictionaryArray.from_arrays(pa.array(numbers, mask=~(known & (numbers >= 0))), names)


def _offers(random, searches, n_users, first_row):
    """Travellers like a low price, few stops, short legs, a bag, and a carrier of their own."""
    sizes = np.clip(random.lognormal(4.1, 1.46, len(searches)), 2, 8000).astype(int)
    search, n_rows = np.repeat(np.arange(len(sizes)), sizes), sizes.sum()

    def skewed(count, size=n_rows):
        return (count * random.random(size) ** 4).astype(np.int32)

    user = random.integers(n_users, size=len(sizes))[search]
    dearness = random.normal(0, 0.5, n_rows)
    price = np.round(np.exp(random.normal(9.5, 0.7, len(sizes))[search] + dearness))
    columns = {
        "Id": first_row + np.arange(n_rows),
        "ranker_id": searches[search],
        "profileId": user,
        "companyID": user % 600,
        "searchRoute": _codes(skewed(5000, len(sizes))[search]),
        "totalPrice": price,
        "taxes": np.round(price * random.uniform(0.02, 0.2, n_rows)),
    }
    for number in range(5):
        columns[f"traveller{number}_code"] = _codes(user // (number + 1) % (2 + number**2))
    for number in range(10):
        columns[f"rule{number}_number"] = 1.0 * skewed(2 + number % 4)
    appeal, returns = -4 * dearness, (random.random(len(sizes)) < 0.75)[search]
    for leg, flown in enumerate((True, returns)):
        lots = random.random(n_rows)
        for segment, share in enumerate(_SEGMENTS):
            known, prefix = flown & (lots < share), f"legs{leg}_segments{segment}"
            own = {name: skewed(count) for name, count in (_CODES | _NUMBERS).items()}
            columns |= {f"{prefix}_{n}_code": _codes(own[n], known) for n in _CODES}
            columns |= {
                f"{prefix}_{n}_number": pa.array(1.0 * own[n], mask=~known) for n in _NUMBERS
            }
            liked = 1.5 * (own["carrier"] == user % 7) + 0.7 * (own["bags"] > 0)
            appeal += known * (liked - 1.5 - own["minutes"] / 150)
    appeal += random.gumbel(size=n_rows)
    best = np.maximum.reduceat(appeal, np.cumsum(sizes) - sizes)
    return columns | {"selected": 1 * (appeal == best[search])}


def write_flights(folder, n_searches, seed=0):
    """Write a log, the later searches to answer, the config and key.txt."""
    random, n_rows, answers = np.random.default_rng(seed), 0, []
    parts = {"train": (0, n_searches), "test": (n_searches, round(TARGET_SHARE * n_searches))}
    for name, (first, count) in parts.items():
        writer = None
        for part in blocks(count, 3000):
            searches = first + np.arange(part.start, part.stop)
            columns = _offers(random, searches, n_searches // 3, n_rows)
            seconds = 1_715_000_000 + columns["ranker_id"] * 14_000_000 // n_searches
            columns["requestDate"] = seconds.astype("datetime64[s]")
            n_rows += len(seconds)
            if name == "test":
                answers += zip(searches, columns["Id"][columns.pop("selected") > 0], strict=True)
            table = pa.table(columns)
            writer = writer or pq.ParquetWriter(folder / f"{name}.parquet", table.schema)
            writer.write_table(table)
        writer.close()
    (folder / "key.txt").write_text("".join(f"{search}:{row}\n" for search, row in answers))
    (folder / "contest.toml").write_text(CONFIG)
    return folder / "contest.toml"
