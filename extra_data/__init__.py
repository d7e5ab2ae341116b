"""Facts from outside the contest's own files."""

FIELDS = ("watchers", "collaborators", "parent", "created", "languages", "topics")
