"""TREC files as trec_eval reads them, and Spotify's as its rules allow."""

import json

import pytest

RUN = "".join(f"{q} 0 d{n} {n} {9 - n} mine\n" for q in (1, 2, 3) for n in (1, 2))
QRELS = "1 0 d1 1\n1 0 d9 1\n1 0 d8 1\n2 0 d2 1\n2 0 d7 0\n3 0 d1 0\n"


def scored(cli, folder, submission, key, *options):
    files = (folder.write("run.txt", submission), "--key", folder.write("key.txt", key))
    return json.loads(cli("score", *files, "--metric", "map@2", "--json", *options).stdout)["score"]


@pytest.mark.parametrize(
    "qrels", [QRELS, "# judged in May\n" + QRELS, QRELS.replace(" 0 d", " 4.5 d")]
)
@pytest.mark.parametrize("run", [RUN, "# a comment\n" + RUN.replace(" 0 ", " Q0 ")])
def test_comments_and_second_fields_are_passed_over(cli, folder, run, qrels):
    # The topics have 1/3, 1/2 and, with nothing relevant, 0.
    assert scored(cli, folder, run, qrels) == pytest.approx((1 / 3 + 1 / 2) / 3)


def test_a_convention_that_is_asked_for_wins(cli, folder):
    assert scored(cli, folder, RUN, QRELS, "--empty-users", "skip") == pytest.approx(5 / 12)


def test_spotify_allows_comments_and_any_team(cli, folder):
    entry = "# ours\n\nteam_info, Other team, a@example.com\n1, a, b\n# more\n2, c, d\n"
    assert scored(cli, folder, entry, "1:a\n2:d\n") == 0.75


def test_a_key_that_lost_some_zeros_is_refused(cli, folder):
    files = (folder.write("run.txt", "1:012,34\n"), "--key", folder.write("key.txt", "1:12,34\n"))
    assert "'012'" in cli("score", *files, "--metric", "map@2", status=2).stderr
