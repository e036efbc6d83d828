"""What the peers' benchmarks share: the checkpoints, and DailyDialog."""

import random
import re
import zipfile
from pathlib import Path

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DECODER = "HuggingFaceTB/SmolLM2-135M"
ACTS = ["inform", "question", "directive", "commissive"]


def read_split(folder, split, count):
    with zipfile.ZipFile(folder / f"{split}.zip") as archive:
        names = {Path(name).name: name for name in archive.namelist()}
        texts, acts = (archive.read(names[f"dialogues_{part}{split}.txt"]).decode().splitlines() for part in ["", "act_"])
    dialogues = []
    for text, numbers in random.Random(1).sample(list(zip(texts, acts)), count):
        text = re.sub(r" ([.,?!])", r"\1", text.replace(" ’ ", "'")).encode("ascii", "ignore").decode()
        turns = zip(text.split("__eou__"), numbers.split(), "AB" * len(numbers))
        dialogues.append([{"speaker": who, "text": " ".join(said.split()), "act": ACTS[int(n) - 1]} for said, n, who in turns])
    return dialogues
