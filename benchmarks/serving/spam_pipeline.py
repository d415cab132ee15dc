"""The usual spam filter: a scikit-learn pipeline behind an async FastAPI route."""

import os
from typing import Any

import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline


class Message(BaseModel):
    message: str


table = pd.read_csv(os.environ["MESSAGES_CSV"], keep_default_na=False)
pipeline = make_pipeline(CountVectorizer(token_pattern=r"\w+"), MultinomialNB()).fit(
    table.message, table.label
)
app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False})


@app.post("/predict")
async def predict(row: Message) -> dict[str, Any]:
    chances = pipeline.predict_proba([row.message])[0]
    return {"prediction": pipeline.classes_[chances.argmax()], "probabilities": chances.tolist()}
