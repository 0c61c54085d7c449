"""Draw a tree's decision boundaries for each pair of iris features, into iris_boundaries.png."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from sklearn.datasets import load_iris

from gputree import DecisionTreeClassifier

iris = load_iris(as_frame=True)
colours = ["tab:blue", "tab:orange", "tab:green"]
figure, grid = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")

for pair, axes in zip(combinations(iris.feature_names, 2), grid.flat, strict=True):
    X = iris.data[list(pair)]
    model = DecisionTreeClassifier(max_depth=4).fit(X, iris.target)
    across, up = np.meshgrid(*(np.linspace(X[f].min() - 0.5, X[f].max() + 0.5, 200) for f in pair))
    regions = model.predict(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    axes.pcolormesh(across, up, regions, cmap=ListedColormap(colours), vmin=0, vmax=2, alpha=0.25)
    axes.set(xlabel=pair[0], ylabel=pair[1])
    for label, name in enumerate(iris.target_names):
        axes.scatter(*X[iris.target == label].T.values, s=14, color=colours[label], label=name)

grid[0, 0].legend()
figure.savefig("iris_boundaries.png")
print("Wrote iris_boundaries.png")
