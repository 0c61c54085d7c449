"""Draw a tree's decision boundaries for each pair of iris features, into iris_boundaries.png."""

from itertools import combinations

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris
from sklearn.inspection import DecisionBoundaryDisplay

from gputree import DecisionTreeClassifier

iris = load_iris(as_frame=True)
colours = ["tab:blue", "tab:orange", "tab:green"]
figure, grid = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")

for pair, axes in zip(combinations(iris.feature_names, 2), grid.flat, strict=True):
    X = iris.data[list(pair)]
    model = DecisionTreeClassifier(max_depth=4).fit(X, iris.target)
    DecisionBoundaryDisplay.from_estimator(
        model, X, response_method="predict", multiclass_colors=colours, alpha=0.25, ax=axes
    )
    for label, name in enumerate(iris.target_names):
        axes.scatter(*X[iris.target == label].T.values, s=14, color=colours[label], label=name)

grid[0, 0].legend()
figure.savefig("iris_boundaries.png")
print("Wrote iris_boundaries.png")
