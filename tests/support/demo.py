"""A small copy of the demo contest, and commands on it."""

import json

from contest.commands.demo import demo_files

QUICK = "\n[blend]\nqueries = 1500\nanneal_steps = 200\ntrees = 10\n"

FILES = demo_files(n_users=1500, n_repos=600)


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text + QUICK * (name == "contest.toml"), encoding="utf-8")
    return folder


def run(cli, folder, *arguments):
    options = ("--config", folder / "contest.toml", "--out", folder, "--json")
    return json.loads(cli(*arguments, *options).stdout)


def refusal(cli, folder, *arguments):
    return cli(*arguments, "--config", folder / "contest.toml", "--out", folder, status=2).stderr


def lists_in(text):
    lists = {}
    for line in text.splitlines():
        user, _, items = line.partition(":")
        lists.setdefault(user, []).extend(items.split(","))
    return lists


def results(folder):
    return lists_in((folder / "results.txt").read_text())


def hits(lists, key=FILES["key.txt"]):
    return sum(answer in lists[user] for user, [answer] in lists_in(key).items())
