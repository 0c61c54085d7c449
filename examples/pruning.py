"""No pruning, pre-pruning and post-pruning, as in section 4.3 of Zhou's book."""

from textbook_tables import watermelon

from gputree import ID3Classifier, export_text

X, y = watermelon()
# 脐部 and 色泽 tie at the root. The book takes 脐部, and a tie goes to the earlier column.
X = X[["脐部", "色泽", "根蒂", "敲声", "纹理", "触感"]]
held_out = [3, 4, 7, 8, 10, 11, 12]
X_train, y_train = X.drop(held_out), y.drop(held_out)
X_val, y_val = X.loc[held_out], y.loc[held_out]

whole = ID3Classifier().fit(X_train, y_train)
models = {
    "No pruning": whole,
    "Pre-pruning": ID3Classifier(pruning="pre").fit(X_train, y_train, X_val=X_val, y_val=y_val),
    "Post-pruning": whole.prune(X_val, y_val),  # or pruning="post" in the fit
}
for name, model in models.items():
    n_right = (model.predict(X_val) == y_val).sum()
    print(f"{name}: {n_right} of {len(y_val)} right, with {model.get_n_leaves()} leaves")
    print(export_text(model))
