"""Small fits that between them use each kind of split, to compare a backend with `numpy`."""

from dataclasses import replace
from functools import partial

import joblib
import numpy as np

from gputree.benchmark.case import Case
from gputree.benchmark.contenders import Ours
from gputree.benchmark.data import Synthetic
from gputree.benchmark.timing import fingerprint
from gputree.data.device import on_host


def agreement_cases(n_rows: int) -> list[Case]:
    plain = Synthetic(n_rows, n_columns=8)
    rough = replace(plain, n_classes=3, weighted=True, gap_share=0.1, n_categorical=2)
    case = partial(Case, contenders=())
    return [
        case("two classes", plain),
        case("random labels", replace(plain, random_labels=True), max_depth=6),
        case("five classes", replace(plain, n_classes=5), parameters={"criterion": "entropy"}),
        case("regression", replace(plain, n_classes=0), on_device=True),
        case("weights, gaps, categories", rough, parameters={"categorical_features": [0, 1]}),
        case("forest", plain, max_depth=10, n_trees=3),
    ]


def find_disagreement(backend: str, case: Case) -> str | None:
    """What differs between `backend` and `numpy` on this case, if anything does."""
    dataset = case.data.load()
    models, predictions = [], []
    for name in (backend, "numpy"):
        contender = Ours(name, case, dataset.n_classes, joblib.cpu_count())
        contender.fit(contender.prepare(dataset.train))
        predict = contender.model.predict_proba if dataset.n_classes else contender.model.predict
        models.append(fingerprint(contender.trees()))
        predictions.append(on_host(predict(contender.prepare(dataset.test).X)))
    if models[0] != models[1]:
        return "the trees differ"
    return None if np.array_equal(predictions[0], predictions[1]) else "the predictions differ"
