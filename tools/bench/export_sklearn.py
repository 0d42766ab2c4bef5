"""Fits scikit-learn's estimators to random rows, and converts them with skl2onnx."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from export_cases import Feeds, export_all, normal
from skl2onnx import to_onnx
from sklearn import (
    base,
    calibration,
    cluster,
    decomposition,
    discriminant_analysis,
    ensemble,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

ESTIMATORS = {
    "logistic": make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
    "ridge": make_pipeline(
        impute.SimpleImputer(), preprocessing.PolynomialFeatures(), linear_model.Ridge()
    ),
    "sgd": make_pipeline(preprocessing.Normalizer(), linear_model.SGDClassifier("log_loss")),
    "tree": tree.DecisionTreeClassifier(max_depth=6),
    "forest": ensemble.RandomForestClassifier(31),
    "extra_trees": ensemble.ExtraTreesRegressor(30),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=20),
    "histogram_boosting": ensemble.HistGradientBoostingRegressor(max_iter=20),
    "adaboost": ensemble.AdaBoostRegressor(n_estimators=9),
    "isolation_forest": ensemble.IsolationForest(n_estimators=5),
    "svc": svm.SVC(),
    "svr": svm.SVR(kernel="poly"),
    "one_vs_rest": multiclass.OneVsRestClassifier(svm.LinearSVC()),
    "calibrated": calibration.CalibratedClassifierCV(naive_bayes.GaussianNB(), cv=2),
    "neighbors": neighbors.KNeighborsClassifier(),
    "mlp": neural_network.MLPClassifier(max_iter=20),
    "discriminant": discriminant_analysis.QuadraticDiscriminantAnalysis(),
    "gaussian_process": gaussian_process.GaussianProcessRegressor(alpha=0.1),
    "mixture": mixture.GaussianMixture(3),
    "k_means": make_pipeline(preprocessing.RobustScaler(), decomposition.PCA(5), cluster.KMeans(4)),
    "bins": preprocessing.KBinsDiscretizer(encode="onehot-dense", strategy="uniform"),
}


def export(estimator: Any, folder: Path) -> Feeds:
    np.random.seed(0)
    rows = normal(300, 8)
    scores = rows[:, :3] + normal(300, 3) / 2
    classifies = base.is_classifier(estimator)
    estimator.fit(rows, scores.argmax(1) if classifies else scores[:, 0])
    options = {"zipmap": False} if classifies else None
    model = to_onnx(estimator, rows[:1], options=options, target_opset={"": 21, "ai.onnx.ml": 3})
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return [[normal(200, 8)], [normal(1, 8)]]


if __name__ == "__main__":
    export_all({f"sklearn_{name}": partial(export, found) for name, found in ESTIMATORS.items()})
