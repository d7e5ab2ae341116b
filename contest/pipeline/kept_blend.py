"""When a stored blend is used again, and how a new one replaces it without losing an edit."""

from dataclasses import dataclass
from typing import Any

from contest.pipeline.blend_request import BlendRequest
from contest.pipeline.job import Job


@dataclass(frozen=True)
class KeptBlend:
    """A job's stored blend, during one `blend`."""

    job: Job
    request: BlendRequest

    def _differs(self, methods: set[str]) -> bool:
        """Whether another method is asked for. With --group, --method is that group's alone."""
        asked = None if self.request.group else self.request.method
        return bool(asked) and not methods <= {asked, "fusion"}

    def usable(self) -> Any:
        """Return the stored blend, or None if one must be learned."""
        job, blend = self.job, self.job.load()
        if blend and not self._differs({each.method for each in blend.rankers.values()}):
            job.progress.note(f"Using the blend stored in {job.store.path}.")
            return self._validated_and_saved(blend)
        if self.request.group:
            job.progress.note("No blend is stored for these inputs, so a full one comes first.")
        return None

    def method(self) -> str | None:
        """Return the method to learn by; None for the config's. An upgrade keeps the stored one."""
        if self.request.method and not self.request.group:
            return self.request.method
        old = self.job.store.load()
        if not old or old.is_from_this_code or "method" in self.job.contest.config.blend:
            return None
        return max(old.edits.methods - {"fusion"}, default=None)

    def replaced_by(self, blend: Any) -> Any:
        """Store a new blend. The old one goes into the history, and its edits come along."""
        job, store = self.job, self.job.store
        old, (document, arrays) = store.load(), job.stored_form(blend)
        learned = document["groups"]
        if old is None:
            store.save(document, arrays, learned)
            return blend
        kept, edited = store.archive(old), ", ".join(old.edits.groups)
        if not old.is_from_this_code:
            job.progress.note(
                f"The stored blend was learned by another release, so it was learned again. The "
                f"old one is kept in {kept}."
            )
        if edited and self._differs(old.edits.methods):
            job.progress.note(f"Your edits were for another method. They are kept in {kept}.")
        elif edited:
            document["groups"], gone = old.edits.applied(learned, job.editable(blend))
            job.progress.note(
                f"Your edits for {edited} are carried over to the new blend"
                + f", except for what it no longer has: {', '.join(sorted(gone))}" * bool(gone)
                + f". The old blend is kept in {kept}."
            )
        store.save(document, arrays, learned)
        return blend if document["groups"] == learned else self._validated_and_saved(job.stored())

    def refined(self, blend: Any, group: str) -> Any:
        """Fit the group's own ranker, and keep the better one unless a method was asked for."""
        job, store = self.job, self.job.store
        if (refined := job.learn_group(blend, group, self.request.method)) is None:
            job.progress.note(f"The {group} group is too small to learn from; its blend stays.")
            return blend
        before, after = (job.estimates(each)[0][group].estimate or 0 for each in (blend, refined))
        beats = job.contest.config.measure.sign * (after - before) > 0
        replaces = beats or self.request.method is not None
        job.progress.note(
            f"The {group} group's own blend {'beat' if beats else 'did not beat'} the stored one "
            f"({after:.5g} against {before:.5g}), "
            f"{'and replaces it' if replaces else 'which stays'}."
        )
        if not replaces:
            return blend
        if (stored := store.load()) and group in stored.edits.groups:
            job.progress.note(f"Your edits for {group} are kept in {store.archive(stored)}.")
        store.update(*job.stored_form(refined), relearned=[group])
        return refined

    def _validated_and_saved(self, blend: Any) -> Any:
        validated = self.job.with_edits_validated(blend)
        if validated is not blend:
            self.job.store.update(*self.job.stored_form(validated), relearned=())
        return validated
