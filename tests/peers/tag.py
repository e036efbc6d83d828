"""Times `actwise tag` beside PyTorch with transformers, and prints a JSON line.

Usage, through `make bench-browser`: tag.py ACTWISE DAILYDIALOG_FOLDER
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

from common import ENCODER, read_split

RUNS = 3
BATCH_TURNS = 64


def main():
    dialogues, seen = [], set()
    # actwise would remember a turn that came twice.
    for turns in read_split(Path(sys.argv[2]), "validation", 1000):
        fresh = [turn for turn in turns if turn["text"].lower() not in seen and not seen.add(turn["text"].lower())]
        dialogues += [fresh] if fresh else []
    texts = [turn["text"] for turns in dialogues for turn in turns]
    lines = "".join(json.dumps({"turns": turns}) + "\n" for turns in dialogues)
    tokenizer, encoder = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER, add_pooling_layer=False)

    def ours():
        """Starts the program, loads the model, reads, tags, predicts and writes."""
        subprocess.run([sys.argv[1], "tag", "-", "--device", "cpu"], input=lines, text=True, check=True, capture_output=True)

    @torch.inference_mode()
    def theirs():
        """Only encodes the turns, sorted by length so that there is next to no padding."""
        rows = sorted(tokenizer(texts).input_ids, key=len)
        for first in range(0, len(rows), BATCH_TURNS):
            inputs = tokenizer.pad({"input_ids": rows[first : first + BATCH_TURNS]}, return_tensors="pt")
            mask = inputs.attention_mask[..., None]
            (encoder(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)

    times = {ours: [], theirs: []}
    for _ in range(RUNS):
        for work, own in times.items():
            start = time.perf_counter()
            work()
            own.append(1000 * (time.perf_counter() - start))
    ours_ms, peer_ms = (round(statistics.median(own)) for own in times.values())
    about = {"ours_ms": ours_ms, "peer": f"PyTorch {torch.__version__}", "peer_ms": peer_ms, "ratio": round(peer_ms / ours_ms, 2)}
    print(json.dumps({"case": "bulk-tagging", **about, "turns": len(texts), "threads": torch.get_num_threads()}, separators=",:"))


main()
