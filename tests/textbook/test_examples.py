import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PRINTED = {
    "first_tree.py": ["|--- worst", "Held-out accuracy: 0.9"],
    "play_tennis.py": ["Entropy 0.940", "0.2467", "|--- outlook = overcast", "Prediction: no"],
    "watermelon.py": ["Entropy 0.998", "0.3806", "|--- 纹理 = 清晰", "密度 <= 0.3815"],
    "id_column.py": [
        "Highest gain: id",
        "Highest gain ratio: 纹理",
        "C45Classifier splits on 纹理",
    ],
    "pruning.py": ["No pruning: 3 of 7", "Pre-pruning: 5 of 7", "Post-pruning: 5 of 7"],
    "gini_or_entropy.py": ["gini: accuracy 0.", "entropy: accuracy 0.", "Best: {'criterion'"],
    "iris_boundaries.py": ["Wrote iris_boundaries.png"],
}


@pytest.mark.parametrize(
    "name", sorted({p.name for p in EXAMPLES.glob("*.py")} - {"textbook_tables.py"})
)
def test_example(name, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setenv("MPLBACKEND", "agg")
    runpy.run_path(str(EXAMPLES / name))
    printed = capsys.readouterr().out
    assert [text for text in PRINTED[name] if text not in printed] == []
    assert (tmp_path / "iris_boundaries.png").exists() == ("Wrote" in printed)
