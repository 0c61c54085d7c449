"""The score table and the ID3 tree of Quinlan's fourteen days of weather."""

from textbook_tables import weather

from gputree import ID3Classifier, entropy, export_text, gini, score_features

X, y = weather()
print(f"Entropy {entropy(y):.3f}, Gini {gini(y):.3f}\n")
print(score_features(X, y), end="\n\n")

model = ID3Classifier().fit(X, y)
print(export_text(model))
print(
    model.explain({"outlook": "sunny", "temperature": "cool", "humidity": "high", "wind": "weak"})
)
