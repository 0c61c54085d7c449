"""Train a small tree, print it, and score it on rows that it has not seen."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import gputree

data = load_breast_cancer()
X_train, X_test, y_train, y_test = train_test_split(data.data, data.target, random_state=0)

tree = gputree.DecisionTreeClassifier(max_depth=2).fit(X_train, y_train)
print(gputree.export_text(tree, feature_names=data.feature_names, class_names=data.target_names))
print(f"Held-out accuracy: {tree.score(X_test, y_test):.3f}, on the {tree.backend_} backend")
