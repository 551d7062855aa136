"""The scikit-learn that people write by hand. Each peer's own Python runs this file.

python glue.py numbers TABLE.csv MODEL.joblib
python glue.py titanic TITANIC.csv
"""

import sys

import joblib
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def numbers(table: str, model: str) -> None:
    frame = pd.read_csv(table)
    y = frame.pop("y")
    joblib.dump(make_pipeline(StandardScaler(), LogisticRegression()).fit(frame.values, y), model)


def titanic(table: str) -> None:
    """Read, validate on a holdout, refit and predict, as the service does."""
    frame = pd.read_csv(table)
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            ["Pclass", "Age", "SibSp", "Parch", "Fare"],
        ),
        (OneHotEncoder(handle_unknown="ignore"), ["Sex", "Embarked"]),
    )
    model, y = make_pipeline(columns, LogisticRegression()), frame["Survived"]
    train, test, y_train, y_test = train_test_split(frame, y, test_size=0.2, stratify=y)
    print(model.fit(train, y_train).score(test, y_test), model.fit(frame, y).predict(frame[:1]))


if __name__ == "__main__":
    {"numbers": numbers, "titanic": titanic}[sys.argv[1]](*sys.argv[2:])
