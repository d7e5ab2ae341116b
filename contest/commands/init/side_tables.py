"""Draft the tables beside the interactions: facts about items or users, and candidates."""

from contest.commands.init import columns, shapes
from contest.commands.init.draft import DraftSection
from contest.commands.init.files import Files
from contest.commands.init.survey import Survey, overlap, share_found, word_in
from contest.commands.init.vectors import vector_files
from submissions.formats.roles import find_role
from submissions.tables.header import plain_name
from submissions.tables.table import Column
from submissions.tables.text import shown


class SideTables:
    """Sets files against the `log` of interactions, whose user and item columns are `pair`."""

    def __init__(
        self, files: Files, log: Survey, pair: tuple[str, str], users: Column, items: Column
    ) -> None:
        self.files, self.draft, self.log, self.pair = files, files.draft, log, pair
        self.users, self.items = users, items
        self.described: list[Column] = []  # the ids of each item table

    def take(self, file: Survey) -> str | None:
        """Take the file as candidates, or as facts about items or users; or else say why not."""
        if file.format.startswith("github"):
            self.files.source(self.draft.add("items"), file, "by its lines")
            return None
        item, user = (self.same_column(file, role) for role in ("item", "user"))
        if item and file.is_called("candidate") and not self.draft.all("candidates"):
            self.candidates(file, item, user if user != item else None)
            return None
        if side := self._side_of_matrix(file):
            section = self.files.source(
                self.draft.add(side), file, f"a matrix of facts about {side}"
            )
            section.guess("id", file.names[0], "its rows")
            columns.describe_triplets(file, section)
            return None
        if (user and item and user != item) or (item and self.is_like_the_log(file)):
            return "it has users and items too. If it may be learned from, add it to `path`"
        if user and item:  # ids such as 1, 2, 3 fit both
            item = None if file.is_called("user|customer|member|people") else item
        if file.format == "lists" or (name := item or user) is None:
            for column in set(self.pair).intersection(file.names if file.header else ()):
                own, known = shown(file.table[column][0]), shown(self.log.table[column][0])
                return f"its `{column}` has {own} where the interactions have ids such as {known}"
            return "its part is not clear"
        section = self.files.source(
            DraftSection("items" if item else "users"), file, "shares their ids"
        )
        section.guess("id", name, "its values are in the interactions")
        beside = vector_files(self.files, file, bool(item))
        if not columns.describe_facts(file, name, section, bool(item), vector_files=beside):
            return "no column tells its rows apart"
        self.described += [file.table[name]] * bool(item)
        self.draft.sections.append(section)
        return None

    def new_items(self, files: list[Survey]) -> Survey | None:
        """Take a list of items that have no interaction as the candidates, and return it."""
        for file in files if self.log.whole and not self.draft.all("candidates") else ():
            if file.names and shapes.lists_new_items(file, self.items, self.described):
                self.candidates(file, file.names[0], None)
                shapes.hold_out_new_items(self.draft)
                return file
        return None

    def candidates(self, file: Survey, item: str, user: str | None) -> None:
        section = self.files.source(self.draft.add("candidates"), file, "the only items allowed")
        if file.format == "table":
            section.guess("item", item, "as in the interactions")
            section.guess("query", file.query, "each cell is a list of items")
            section.guess("user", user, "each has its own")

    def traits_beside_items(self) -> None:
        """The other columns of a table that has one for each item describe its users."""
        for file in self.files.surveys:
            if set(self.log.unpivoted) <= set(file.names):
                section = self.files.source(DraftSection("users"), file, "its other columns")
                section.guess("id", self.pair[0], "as in the interactions")
                if columns.describe_facts(file, self.pair[0], section, False, self.log.unpivoted):
                    self.draft.sections.append(section)

    def same_column(self, file: Survey, role: str) -> str | None:
        """Return the file's column that holds the interactions' users, or their items."""
        column, ids = (self.pair[0], self.users) if role == "user" else (self.pair[1], self.items)
        if file.format == "lists":
            return "user" if overlap(file.table["user"], ids) > 0.3 else None
        if not file.headless and (name := find_role(file.names, role, {role: [column]})):
            surely = plain_name(name) == plain_name(column) and not (self.log.whole and file.whole)
            return name if surely or overlap(file.table[name], ids) else None
        first, other = file.names[0], "item" if role == "user" else "user"
        if find_role([first], other, {other: [self.pair[role == "user"]] * (not file.headless)}):
            return None
        return first if overlap(file.table[first], ids) > 0.5 else None

    def is_like_the_log(self, file: Survey) -> bool:
        is_alike = file.format == "table" and set(file.names) == set(self.log.names)
        return is_alike and not self._side_of_matrix(file)

    def _side_of_matrix(self, file: Survey) -> str | None:
        """Return "items" or "users" for a row, column, value table that holds facts about those."""
        if len(file.names) != 3 or tuple(file.names[:2]) != self.pair:
            return None
        if columns.pair_columns(file) and not file.headless:  # its names say users and items
            return None
        if side := word_in(file.name, "icm|ucm|item|user"):
            return "items" if side.startswith("i") else "users"
        rows, tags = (file.table[name] for name in self.pair)
        if len(tags.values) > len(self.items.values) / 10:
            return None
        fits = {
            side: share_found(rows, ids) * share_found(ids, rows)
            for side, ids in (("items", self.items), ("users", self.users))
        }
        return max(fits, key=fits.__getitem__) if max(fits.values()) > 0.3 else None
