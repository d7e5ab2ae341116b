"""A folder's surveyed files, and how a draft names them."""

import os
from pathlib import Path

from contest.commands.init import submission
from contest.commands.init.draft import Draft, DraftSection
from contest.commands.init.listing import SAMPLE, list_files, survey_files
from contest.commands.init.survey import Survey
from submissions.tables.text import as_text


class Files:
    """`surveys` holds all but the sample submission. The config goes in `out`."""

    def __init__(self, folder: Path, out: Path, encoding: str) -> None:
        self.folder, self.out, self.encoding = folder, out, encoding
        self.paths = list_files(folder)
        files, unused = survey_files(folder, self.paths, encoding)
        self.draft = Draft(unused=unused)
        samples = [file for file in files if file.is_called(SAMPLE) and file.names]
        self.sample = next(iter(samples or filter(submission.looks_like_a_sample, files)), None)
        self.surveys = [file for file in files if file is not self.sample]

    def within(self, file: Survey) -> str:
        """Return a file's path from the folder."""
        return as_text(file.path.relative_to(self.folder).as_posix())

    def relative(self, path: Path) -> str:
        """Return a path as the config gives it."""
        try:
            folder = os.path.relpath(path.parent.resolve(), self.out.resolve())
            return as_text(Path(folder, path.name).as_posix())
        except ValueError:  # on another drive
            return as_text(path.resolve().as_posix())

    def source(self, section: DraftSection, file: Survey, reason: str) -> DraftSection:
        """Say in a section where a file is, and how it is read."""
        paths = [self.relative(path) for path in (file.path, *file.parts)]
        section.guess("path", paths if file.parts else paths[0], reason)
        form = "svmlight" if file.is_svmlight else file.format
        section.state("format", None if form == "table" else form)
        section.state("encoding", None if self.encoding == "utf-8" else self.encoding)
        if file.header and file.headless:
            section.state("separator", file.header.separator)
            section.state("columns", file.names, "the file has no header")
        return section

    def free_name(self, name: str) -> str:
        """Return a name for the submission that no file of the folder has."""
        taken = {path.resolve() for path in self.paths}
        while (self.out / name).resolve() in taken:
            name = f"new-{name}"
        return name
