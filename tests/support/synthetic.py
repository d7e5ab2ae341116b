"""A seeded synthetic contest shaped like H&M's."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from submissions.tables.arrow import glue, take, texts, to_bytes
from tests import ROOT

PURCHASES, CUSTOMERS, ARTICLES = 31_000_000, 1_370_000, 105_000
WEEKS, DEPARTMENTS, BASKET = 104, 250, 3.3
ODDITIES = {
    "collectors": "five customers have 50,000 articles each",
    "bestseller": "everybody has one article",
    "broad-tag": "one product code is on half the catalogue",
    "long-ids": "ids are 250 characters long",
}
CONFIG = ROOT / "examples" / "hm" / "contest.toml"
LABEL = "# Synthetic data in the layout of the contest below. Nothing in it is real.\n"


class Shop:
    """The catalogue and the customers, and what each of them last bought."""

    def __init__(self, n_customers: int, n_articles: int, random: np.random.Generator) -> None:
        self.random = random
        # Articles are sorted by department, and the colours of one product stand together.
        self.product = np.cumsum(random.random(n_articles) < 0.45)
        n_products = self.product[-1] + 1
        self.department = np.sort(random.integers(DEPARTMENTS, size=n_products))[self.product]
        self.launch = random.uniform(-20, WEEKS + 1, n_products)[self.product]
        self.life = random.lognormal(2.2, 0.8, n_products)[self.product]
        self.appeal = random.lognormal(0, 1.2, n_products)[self.product]
        self.appeal *= random.lognormal(0, 0.7, n_articles)
        self.price = random.lognormal(5.5, 0.6, n_products)[self.product]
        self.activity = random.lognormal(0, 1.25, n_customers)
        self.tastes = random.integers(DEPARTMENTS, size=(n_customers, 3))
        self.last = random.integers(n_articles, size=n_customers)

    def week(self, number: int, n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the day, the customer and the article of about `n_rows` purchases."""
        random, age = self.random, number - self.launch
        demand = self.appeal * np.where(age >= 0, np.exp(-np.abs(age) / self.life), 1e-12)
        running = np.concatenate(([0], np.cumsum(demand)))
        n_baskets, chances = round(n_rows / BASKET), self.activity / self.activity.sum()
        sizes = random.geometric(1 / BASKET, n_baskets)
        customers = np.repeat(random.choice(len(chances), n_baskets, p=chances), sizes)
        days = np.repeat(np.sort(random.integers(7, size=n_baskets)), sizes) + 7 * number

        def among(kinds: np.ndarray, kind: np.ndarray) -> np.ndarray:
            low, high = (running[np.searchsorted(kinds, kind, side)] for side in ("left", "right"))
            drawn = np.searchsorted(running, low + (high - low) * random.random(len(kind))) - 1
            return drawn.clip(0, len(kinds) - 1)

        reason, last = random.random(len(days)), self.last[customers]
        taste = self.tastes[customers, random.integers(3, size=len(days))]
        articles = np.select(
            [reason < 0.04, reason < 0.1, reason < 0.55],
            [last, among(self.product, self.product[last]), among(self.department, taste)],
            among(np.zeros(len(demand), int), np.zeros(len(days), int)),
        )
        twice = np.flatnonzero((np.diff(customers) == 0) & (random.random(len(days) - 1) < 0.14))
        articles[twice + 1] = articles[twice]
        self.last[customers] = articles
        return days, customers, articles


def write_rows(file: BinaryIO, *columns: pa.Array, separator: str = ",") -> None:
    file.write(to_bytes(glue([glue(list(columns), separator), "\n"]))[1])


def write_table(path: Path, **columns: pa.Array) -> None:
    with path.open("wb") as file:
        file.write(",".join(columns).encode() + b"\n")
        write_rows(file, *columns.values())


def labels(prefix: str, numbers: np.ndarray) -> pa.Array:
    return take(texts(f"{prefix}{number}" for number in range(numbers.max() + 1)), numbers)


def write_facts(folder: Path, shop: Shop, customers: pa.Array, articles: pa.Array, oddity) -> None:
    random, product, n_customers = shop.random, shop.product, len(customers)
    words = (random.zipf(1.3, (2, product[-1] + 1)) % 8000)[:, product]
    write_table(
        folder / "articles.csv",
        article_id=articles,
        product_code=labels("", product * (product % 2) if oddity == "broad-tag" else product),
        prod_name=glue([labels("style", words[0]), labels("cut", words[1] % 300)], " "),
        product_type_name=labels("type ", (shop.department + product % 3) % 130),
        colour_group_name=labels("colour ", random.zipf(1.4, len(product)) % 50),
        department_name=labels("department ", shop.department),
        section_name=labels("section ", shop.department // 5),
    )
    write_table(
        folder / "customers.csv",
        customer_id=customers,
        club_member_status=labels("status ", random.zipf(4, n_customers) % 3),
        fashion_news_frequency=labels("news ", random.zipf(2, n_customers) % 3),
        age=labels("", 18 + shop.tastes[:, 0] // 6 + random.integers(15, size=n_customers)),
    )
    sample = texts([" ".join(articles[:12].to_pylist())])
    write_table(
        folder / "sample_submission.csv",
        customer_id=customers,
        prediction=take(sample, np.zeros(n_customers, int)),
    )


def write_contest(
    folder: Path,
    scale: float = 1,
    seed: int = 0,
    oddity: str | None = None,
    n_articles: int = ARTICLES,
) -> Path:
    """Write the files and return the config. `scale` multiplies the purchases and customers."""
    random, n_customers = np.random.default_rng(seed), round(CUSTOMERS * scale)
    shop, long = Shop(n_customers, n_articles, random), oddity == "long-ids"
    customers = texts(random.bytes(125 if long else 32).hex() for _ in range(n_customers))
    numbers = 108_775_015 + 7_001 * random.permutation(n_articles)
    articles = texts(f"{number:0{250 if long else 10}}" for number in numbers)
    dates = texts((np.datetime64("2018-09-26") + np.arange(7 * WEEKS)).astype(str))
    prices = texts(f"{tenths / 10_000:.4f}" for tenths in range(10_000))
    folder.mkdir(parents=True, exist_ok=True)
    write_facts(folder, shop, customers, articles, oddity)

    with (folder / "transactions_train.csv").open("wb") as file:

        def write(days: np.ndarray, buyers: np.ndarray, bought: np.ndarray) -> None:
            paid = shop.price[bought] * random.choice([1, 1, 0.8, 0.5], len(days))
            who = take(dates, days), take(customers, buyers), take(articles, bought)
            channels = labels("", 1 + (buyers % 3 > 0))
            write_rows(file, *who, take(prices, paid.clip(1, 9999).astype(int)), channels)

        file.write(b"t_dat,customer_id,article_id,price,sales_channel_id\n")
        for week in range(WEEKS):
            write(*shop.week(week, round(PURCHASES * scale / WEEKS)))
        if oddity == "collectors":
            for buyer in range(5):
                bought = random.permutation(n_articles)[:50_000]
                write(random.integers(len(dates), size=len(bought)), bought * 0 + buyer, bought)
        if oddity == "bestseller":
            everyone = np.arange(n_customers)
            write(random.integers(len(dates), size=n_customers), everyone, everyone * 0)

    _, buyers, bought = shop.week(WEEKS, round(PURCHASES * scale / WEEKS))
    buyers, bought = np.divmod(np.unique(buyers * n_articles + bought), n_articles)
    with (folder / "key.txt").open("wb") as file:
        write_rows(file, take(customers, buyers), take(articles, bought), separator=":")
    config = folder / "contest.toml"
    config.write_text(LABEL + CONFIG.read_text(encoding="utf-8"), encoding="utf-8")
    return config
