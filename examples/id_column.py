"""How a column of serial numbers fools information gain, and what gain ratio does about it."""

from textbook_tables import MEASUREMENTS, watermelon

from gputree import C45Classifier, ID3Classifier, score_features

X, y = watermelon()
X = X.drop(columns=MEASUREMENTS).assign(id=[f"melon {number}" for number in range(1, 18)])

# A branch for each melon is pure, so `id` gains all there is. Its intrinsic value is as inflated.
scores = score_features(X, y)
print(scores, end="\n\n")
print("Highest gain:", max(scores, key=lambda row: row.gain).feature)
print("Highest gain ratio:", max(scores, key=lambda row: row.gain_ratio).feature)

# Gain ratio is only one of C4.5's defences. It also needs two branches of two rows or more.
for model in ID3Classifier(), C45Classifier():
    root = X.columns[model.fit(X, y).tree_.feature[0]]
    print(f"{type(model).__name__} splits on {root} first, and has {model.get_n_leaves()} leaves")
