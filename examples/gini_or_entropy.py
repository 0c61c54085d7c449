"""Compare the two criteria by cross-validation, and search for the best settings."""

from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

from gputree import DecisionTreeClassifier

X, y = load_wine(return_X_y=True, as_frame=True)
folds = StratifiedKFold(5, shuffle=True, random_state=0)

for criterion in "gini", "entropy":
    scores = cross_val_score(DecisionTreeClassifier(criterion=criterion), X, y, cv=folds)
    print(f"{criterion}: accuracy {scores.mean():.3f} (sd {scores.std():.3f})")

grid = {"criterion": ["gini", "entropy"], "max_depth": [2, 3, None], "min_samples_leaf": [1, 5]}
search = GridSearchCV(DecisionTreeClassifier(), grid, cv=folds).fit(X, y)
print(f"Best: {search.best_params_}, with accuracy {search.best_score_:.3f}")
