"""A BentoML service around the model in the working folder."""

import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, logging={"access": {"enabled": False}})
class Classifier:
    def __init__(self) -> None:
        self.pipeline = joblib.load("model.joblib")

    @bentoml.api
    async def predict(self, rows: list[list[float]]) -> list[list[float]]:
        return self.pipeline.predict_proba(np.array(rows)).tolist()
