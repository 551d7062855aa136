"""Hand-written FastAPI routes around the models in the working folder."""

import joblib
import numpy as np
import pycrfsuite
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.corpora import attributes

app = FastAPI()
pipeline = joblib.load("model.joblib")
tagger = pycrfsuite.Tagger()
tagger.open("model.crfsuite")


class Rows(BaseModel):
    rows: list[list[float]]


class Sentences(BaseModel):
    sequences: list[dict[str, list[str]]]


@app.post("/empty")
async def empty() -> dict:
    return {}


@app.post("/predict")
async def predict(request: Rows) -> dict:
    probabilities = pipeline.predict_proba(np.array(request.rows))
    labels = pipeline.classes_[probabilities.argmax(1)]
    return {"predictions": labels.tolist(), "probabilities": probabilities.tolist()}


@app.post("/tag")
async def tag(request: Sentences) -> dict:
    sentences = (list(zip(s["token"], s["pos"], strict=True)) for s in request.sequences)
    return {"sequences": [{"tags": tagger.tag(attributes(one))} for one in sentences]}
