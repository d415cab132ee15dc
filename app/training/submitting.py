"""From a training request to what its job is given. What cannot succeed is refused here."""

from typing import Any

from app.access.scopes import acting_key
from app.datasets.records import find_dataset
from app.process.runtime import Runtime
from app.registry import lookup
from app.registry.refs import check_name
from app.settings import MEGABYTE
from app.training.schemas import IF_BETTER, TrainRequest
from models.notices import Refusal, setting
from models.training.plan import plan


def job_request(runtime: Runtime, name: str, body: TrainRequest) -> dict[str, Any]:
    check_name(name)
    if body.promote == IF_BETTER and body.validation == "none":
        message = (
            f'"promote": "{IF_BETTER}" compares on held-out rows, and "validation" is "none". '
            'Train with validation, or set "promote" to true or false.'
        )
        raise Refusal("needs_validation", message, "promote", remedy=setting(validation={}))
    with runtime.database.read() as session:
        dataset, live = find_dataset(session, body.dataset), lookup.live_number(session, name)
    plan(body, dataset.facts, runtime.settings.job_memory_mb * MEGABYTE)
    # By id, so that a later upload of the same name cannot change a queued job.
    fields = body.model_dump(mode="json", exclude_unset=True) | {"dataset": dataset.id}
    return {"name": name, "body": fields, "key": acting_key.get(), "live": live}
