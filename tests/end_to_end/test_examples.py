"""Each example config on a small made-up folder in its contest's real layout.

Items fall into groups, and every user keeps to one group. The output is parsed here with plain
Python, so that a fault shared by our writer and our reader cannot hide.
"""

import gzip
import json
import random
import re
import shutil
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

from tests import ROOT


def histories(n_users, n_items, length, group_size=10):
    """Return each user's distinct items, as numbers."""
    draw = random.Random(0)
    starts = [draw.randrange(0, n_items, group_size) for _ in range(n_users)]
    return [draw.sample(range(start, start + group_size), length) for start in starts]


def csv(header, rows, separator=","):
    lines = [separator.join(map(str, row)) for row in rows]
    return "\n".join([header, *lines] if header else lines) + "\n"


def blend(folder, example, config="contest.toml"):
    shutil.copy(ROOT / "examples" / example / config, folder.path / "contest.toml")
    result = folder.cli("blend", *folder.options, "--json", "--threads", 1)
    path = Path(json.loads(result.stdout)["submission"])
    folder.cli("check", path, *folder.options)
    return path


def assert_beats_popularity(lists, seen, answers, log, depth=10):
    """Compare hits near the top with those of the most popular unseen items."""
    chart = [item for item, _ in Counter(log).most_common()]
    ours = popular = 0
    for user, wanted in answers.items():
        ours += len(set(lists[user][:depth]) & set(wanted))
        unseen = [item for item in chart if item not in seen[user]]
        popular += len(set(unseen[:depth]) & set(wanted))
    assert ours > 2 * popular and ours > 0.5 * len(answers)


def test_hm(folder):
    draw = random.Random(1)
    bought = {
        draw.randbytes(32).hex(): [f"0{108775015 + item}" for item in items]
        for items in histories(300, 200, 7)
    }
    rows = sorted(
        (date(2020, 9, 22) - timedelta(draw.randrange(60)), user, item, 0.0169, draw.choice("12"))
        for user, items in bought.items()
        for item in items[1:]
    )
    customers = [*bought, "0" * 64]
    described = "product_code,prod_name,product_type_name,colour_group_name,department_name"
    folder.fill(
        transactions_train_csv=csv("t_dat,customer_id,article_id,price,sales_channel_id", rows),
        customers_csv=csv(
            "customer_id,FN,Active,club_member_status,fashion_news_frequency,age,postal_code",
            [
                (user, "", "1.0", "ACTIVE", "NONE", draw.choice(["", 30]), "ab")
                for user in customers
            ],
        ),
        articles_csv=csv(
            f"article_id,{described},section_name,detail_desc",
            [
                (
                    f"0{108775015 + n}",
                    n // 2,
                    f"Top {n}",
                    "Top",
                    n % 3,
                    "Jersey",
                    "Basics",
                    '"a, b"',
                )
                for n in range(200)
            ],
        ),
        sample_submission_csv=csv(
            "customer_id,prediction", [(user, "0108775015 0108775016") for user in customers]
        ),
    )
    header, *lines = blend(folder, "hm").read_text().splitlines()
    assert header == "customer_id,prediction"
    assert all(re.fullmatch(r"[0-9a-f]{64},0\d{9}( 0\d{9}){11}", line) for line in lines)
    lists = {line[:64]: line[65:].split(" ") for line in lines}
    assert list(lists) == customers
    seen = {user: items[1:] for user, items in bought.items()}
    answers = {user: items[:1] for user, items in bought.items()}
    assert_beats_popularity(lists, seen, answers, [row[2] for row in rows], 12)

    found = folder.cli("init", folder.path, "--out", folder.path / "fresh").stdout
    assert "H&M" in found and 'metric = "map@12"' in found and "days = 7\n" in found


def test_otto(folder):
    kinds = ["clicks"] * 4 + ["carts", "clicks", "carts", "orders"]
    sessions = histories(360, 300, 8)

    def lines(numbers, length):
        for number in numbers:
            events = [
                {"aid": aid, "ts": 1_660_000_000_000 + 60_000 * (10 * number + n), "type": kinds[n]}
                for n, aid in enumerate(sessions[number][:length])
            ]
            yield json.dumps({"session": number, "events": events}) + "\n"

    tests = range(300, 360)
    folder.fill(train_jsonl="".join(lines(range(300), 8)), test_jsonl="".join(lines(tests, 3)))
    header, *rows = blend(folder, "otto").read_text().splitlines()
    assert header == "session_type,labels" and len(rows) == 3 * len(tests)
    assert all(re.fullmatch(r"\d+_(clicks|carts|orders),\d+( \d+){19}", row) for row in rows)
    labels = dict(row.split(",") for row in rows)
    log = [aid for session in sessions[:300] for aid in session]
    for kind, place in (("clicks", 3), ("carts", 4), ("orders", 7)):
        lists = {n: list(map(int, labels[f"{n}_{kind}"].split(" "))) for n in tests}
        answers = {n: [sessions[n][place]] for n in tests}
        assert_beats_popularity(lists, {n: sessions[n][:3] for n in tests}, answers, log, 20)


def test_dressipi(folder):
    sessions, tests = histories(360, 200, 5), range(300, 360)
    allowed = [item for item in range(200) if item % 10]

    def rows(numbers, places):
        found = [
            (n, sessions[n][place], f"2021-05-{1 + n % 28:02} 10:0{place}:13.{n}")
            for n in numbers
            for place in places
        ]
        return csv("session_id,item_id,date", found)

    folder.fill(
        train_sessions_csv=rows(range(300), range(4)),
        train_purchases_csv=rows(range(300), [4]),
        test_leaderboard_sessions_csv=rows(tests, range(4)),
        candidate_items_csv=csv("item_id", [[item] for item in allowed]),
        item_features_csv=csv(
            "item_id,feature_category_id,feature_value_id",
            [(item, kind, item % (3 + kind)) for item in range(200) for kind in (1, 2)],
        ),
    )
    header, *lines = blend(folder, "dressipi").read_text().splitlines()
    assert header == "session_id,item_id,rank"
    found = [tuple(map(int, line.split(","))) for line in lines]
    assert [(n, rank) for n, _, rank in found] == [(n, r) for n in tests for r in range(1, 101)]
    assert {item for _, item, _ in found} <= set(allowed)
    lists = {n: [item for owner, item, _ in found if owner == n] for n in tests}
    log = [item for session in sessions[:300] for item in session]
    seen, answers = ({n: sessions[n][part] for n in tests} for part in (slice(4), slice(4, 5)))
    assert_beats_popularity(lists, seen, answers, log)


def test_spotify(folder):
    numbers, tests = histories(240, 700, 14, group_size=20), range(200, 240)
    tracks = [[f"spotify:track:{item:022x}" for item in items] for items in numbers]

    def document(pids, length):
        playlists = [
            {
                "name": f"mix {numbers[pid][0] // 20}",
                "pid": pid,
                "tracks": [
                    {"pos": pos, "track_uri": uri, "artist_uri": f"spotify:artist:{uri[-2:]}"}
                    for pos, uri in enumerate(tracks[pid][: length(pid)])
                ],
            }
            for pid in pids
        ]
        return json.dumps({"info": {"version": "v1"}, "playlists": playlists}, indent=1)

    for start in (0, 100):
        name = f"data/mpd.slice.{start}-{start + 99}.json"
        folder.write(name, document(range(start, start + 100), lambda pid: 14))
    seen = {pid: tracks[pid][: (0, 1, 5, 10)[pid % 4]] for pid in tests}
    folder.write("challenge_set.json", document(tests, lambda pid: len(seen[pid])))
    first, *lines = gzip.decompress(blend(folder, "spotify").read_bytes()).decode().splitlines()
    assert first == "team_info,TEAM,EMAIL"
    lists = {int(line.split(",")[0]): line.split(",")[1:] for line in lines}
    assert list(lists) == list(tests)
    for pid, uris in lists.items():
        assert len(uris) == len(set(uris) - set(seen[pid])) == 500
        assert all(re.fullmatch("spotify:track:[0-9a-f]{22}", uri) for uri in uris)
    log = [uri for playlist in tracks[:200] for uri in playlist]
    assert_beats_popularity(lists, seen, {pid: tracks[pid][10:] for pid in tests}, log)


def test_million_song(folder):
    retrieved, tests = histories(240, 700, 14, group_size=20), range(239, 199, -1)

    def triplets(users, length):
        rows = [
            (f"{n:040x}", f"SO{s:016X}", 1 + s % 3) for n in users for s in retrieved[n][:length]
        ]
        return csv("", rows, "\t")

    folder.fill(
        train_triplets_txt=triplets(range(200), 14),
        kaggle_visible_evaluation_triplets_txt=triplets(tests, 7),
        kaggle_users_txt=csv("", [[f"{n:040x}"] for n in tests]),
        kaggle_songs_txt=csv("", [(f"SO{song:016X}", song + 1) for song in range(700)], " "),
    )
    lines = blend(folder, "million-song").read_text().splitlines()
    assert all(re.fullmatch(r"[1-9]\d*( [1-9]\d*){499}", line) for line in lines)
    lists = {n: [int(i) - 1 for i in line.split(" ")] for n, line in zip(tests, lines, strict=True)}
    seen, answers = ({n: retrieved[n][part] for n in tests} for part in (slice(7), slice(7, 14)))
    assert_beats_popularity(
        lists, seen, answers, [song for songs in retrieved[:200] for song in songs]
    )


def test_santander(folder):
    draw = random.Random(2)
    products = [f"ind_p{number}_fin_ult1" for number in range(24)]
    held = histories(300, 24, 4, group_size=4)
    since = [[0, draw.randrange(5), draw.randrange(8)] for _ in held]
    about = "fecha_dato,ncodpers,age,antiguedad,canal_entrada,nomprov,ind_actividad_cliente,renta"

    def customer(month, n):
        age = draw.choice([" 35", " NA"])
        return [
            f"2015-{month + 1:02}-28",
            f" {n}",
            age,
            "  6",
            "KHE",
            '"CORUÑA, A"',
            " 1",
            "",
            "02",
        ]

    def flags(month, n):
        owned = [item for item, start in zip(held[n], since[n], strict=False) if start <= month]
        if n < 30 and month in (2, 7):  # given up, taken again, and given up once more
            return ["1" if item in owned[1:] else "0" for item in range(24)]
        return [" 1" if item in owned else draw.choice(["0", " 0", "NA"]) for item in range(24)]

    rows = [customer(month, n) + flags(month, n) for month in range(8) for n in range(300)]
    folder.fill(
        train_ver2_csv=csv(",".join([about, "segmento", *products]), rows),
        test_ver2_csv=csv(f"{about},segmento", [customer(8, n) for n in range(300)]),
    )
    header, *lines = blend(folder, "santander").read_text().splitlines()
    assert header == "ncodpers,added_products"
    added = {int(line.split(",")[0]): line.split(",")[1].split(" ") for line in lines}
    assert list(added) == list(range(300)) and {len(set(names)) for names in added.values()} == {7}
    lists = {n: list(map(products.index, names)) for n, names in added.items()}
    seen, answers = ({n: held[n][part] for n in lists} for part in (slice(3), slice(3, 4)))
    assert_beats_popularity(lists, seen, answers, [p for own in seen.values() for p in own], 3)
    assert all(held[n][0] in lists[n] for n in range(30))
    assert not any(set(lists[n]) & set(held[n][n < 30 : 3]) for n in lists)
