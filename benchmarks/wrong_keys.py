"""How often a correct key is questioned, and a planted wrong key found, in classes of real data.

    python benchmarks/wrong_keys.py DATA_FOLDER [CLASSES]

Each class is drawn at random. Neighbours are overlapping runs of rows instead, whose students
are more alike, as classmates are. A wrong key credits a random wrong option of a random item.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from respcli.quiz.marks.analysis import analyse
from respcli.quiz.marks.keys import QUESTIONED, SUPPORTED
from respcli.tables.kinds.marks import Rules


def concept_inventory(folder):
    """Item 17 hardly discriminates, so its key cannot serve as a correct one."""
    key = pl.read_csv(folder / "hci_key.csv").filter(pl.col("item") != "Item 17")
    return pl.read_csv(folder / "hci_answers.csv")[key["item"].to_list()].to_numpy(), key[
        "key"
    ].to_numpy()


def licensure_exam(folder):
    """Its first 30 items, as a quiz whose items discriminate less."""
    wide = pl.read_csv(folder / "credential_form1.csv", infer_schema=False)
    answers, scores = (
        wide.select(f"{name}.{item}" for item in range(1, 31)).fill_null("").to_numpy()
        for name in ("iresp", "iraw")
    )
    return answers, answers[(scores == "1").argmax(axis=0), np.arange(30)]


def verdicts(answers, keys, with_answers):
    """Return each item's verdict, for classes marked by their own keys as separate quizzes."""
    quiz, person, item = np.indices(answers.shape).reshape(3, -1).astype(str)
    score = (answers == keys[:, None]).ravel().astype(float)
    frame = pl.DataFrame({"assessment": quiz, "person": person, "item": item, "score": score})
    if with_answers:
        frame = frame.with_columns(answer=answers.ravel().astype(str))
    return analyse(frame, Rules()).items["key_check"].to_numpy().reshape(keys.shape)


def false_alarms(answers, key, with_answers):
    """Return the share of classes that have a correct key questioned."""
    found = verdicts(answers, np.tile(key, (len(answers), 1)), with_answers)
    return (found == QUESTIONED).any(axis=1).mean()


def neighbours(everyone, size, step):
    return np.array([everyone[i : i + size] for i in range(0, len(everyone) - size + 1, step)])


def main(folder, classes=200):
    rng = np.random.default_rng(1)
    print("data, students, answers: correct key questioned | among neighbours", end=" | ")
    print("wrong key found | called supported")
    for source in (concept_inventory, licensure_exam):
        everyone, key = source(folder)
        for size in (12, 30, 100):
            answers = np.array([rng.permutation(everyone)[:size] for _ in range(classes)])
            runs = neighbours(everyone, size, size // 6)
            planted, wrong = rng.integers(len(key), size=classes), np.tile(key, (classes, 1))
            for row, item in zip(wrong, planted, strict=True):
                row[item] = rng.choice(sorted(set(everyone[:, item]) - {key[item], "", "NA"}))
            for known in (True, False):
                false = [false_alarms(each, key, known) for each in (answers, runs)]
                found = verdicts(answers, wrong, known)[np.arange(classes), planted]
                shares = (*false, np.mean(found == QUESTIONED), np.mean(found == SUPPORTED))
                print(
                    f"{source.__name__}, {size}, {known}:", " | ".join(f"{s:.1%}" for s in shares)
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
