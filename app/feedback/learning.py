"""From a version and some rows to the next version, losing no concurrent caller's rows."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from app.feedback.schemas import FeedbackRequest, Learned
from app.http.idempotency import Idempotency
from app.http.limits import check_rows
from app.process.runtime import Runtime
from app.registry import lookup
from app.registry.chains import as_patch
from app.registry.publishing import draft, lock_model, prune_learned, publish
from app.registry.refs import Ref
from app.registry.schemas import ModelWarning
from app.registry.tables import Origin, Version
from app.settings import MEGABYTE
from models.feedback import Revision, revise


@dataclass(frozen=True)
class Lesson:
    """One call of `learn` or `forget`."""

    runtime: Runtime
    ref: Ref
    body: FeedbackRequest
    forget: bool

    def apply(self, once: Idempotency, alongside: Callable[[Session, int], None] | None = None) -> Learned:
        """The work is done before the lock is taken, and again under it only if another call came between.

        `alongside` is given the new version's number, in the transaction that stores it.
        """
        database = self.runtime.database
        with database.read() as session:
            if (first := once.replay(session)) is not None:
                return Learned(**first)
            version, revision = self._next_version(session)
        with database.write() as session:
            if (first := once.replay(session)) is not None:
                return Learned(**first)
            lock_model(session, self.ref.name)
            if lookup.resolve(session, self.ref) != version.parent:
                version, revision = self._next_version(session)
            answer = Learned(
                model=self.ref.name,
                version=publish(session, self.ref.name, version, self.ref.alias),
                exact=revision.exact,
                rows=revision.model.rows,
                warnings=[ModelWarning.of(notice) for notice in revision.warnings],
            )
            prune_learned(session, self.ref.name, self.runtime.settings.keep_learned_versions)
            if alongside:
                alongside(session, answer.version)
            once.remember(session, answer.model_dump(mode="json"))
        return answer

    def _next_version(self, session: Session) -> tuple[Version, Revision]:
        parent, model = lookup.load_whole(session, self.ref)
        check_rows(
            len(self.body.rows), self.runtime.settings, len(model.features) + len(model.target.classes)
        )
        memory = self.runtime.settings.job_memory_mb * MEGABYTE
        revision = revise(model, self.body.rows, self.body.columns, forget=self.forget, memory=memory)
        # After `forget` a version is whole, so that it needs none of those that still hold the rows.
        patch = None if self.forget else as_patch(parent, model, revision.model)
        origin: Origin = "forget" if self.forget else "learn"
        version = draft(revision.model, origin, parent.dataset, parent.request, patch)
        version.parent, version.metrics_from = parent.number, parent.metrics_from or parent.number
        return version, revision
