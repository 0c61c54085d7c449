"""The score table of Zhou's seventeen watermelons, and their trees with and without numbers."""

from textbook_tables import MEASUREMENTS, watermelon

from gputree import C45Classifier, ID3Classifier, entropy, export_text, score_features

X, y = watermelon()
print(f"Entropy {entropy(y):.3f}\n")
print(score_features(X, y), end="\n\n")

print("ID3 on the categories:")
print(export_text(ID3Classifier().fit(X.drop(columns=MEASUREMENTS), y)))
print("ID3 with density and sugar:")
print(export_text(ID3Classifier().fit(X, y), decimals=4))
print("C4.5 with density and sugar:")
print(export_text(C45Classifier().fit(X, y)))
