from pydantic import ConfigDict, Field

from models.training.request import TrainingRequest


class TrainRequest(TrainingRequest):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"dataset": "penguins", "target": "species", "algorithm": "naive_bayes"}]
        }
    )

    dataset: str = Field(description="Its id, or its name, which means the newest upload of that name.")
    promote: bool = Field(True, description="Move the alias `live` to the new version.")
