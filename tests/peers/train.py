"""Times actwise's training beside a plain PyTorch loop, and prints a JSON line for each case.

Usage, through `make bench-train`: train.py ACTWISE DAILYDIALOG_FOLDER [cpu|gpu]
"""

import json
import math
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from common import ACTS, DECODER, ENCODER, read_split

BATCH_TOKENS = 700
RATE = 8e-4
PEER_STEPS = 20
IGNORED = -100

# 7 bits, so that both sides start from all but the same weights. A step costs the same at 4.
BERT = 'kind = "bert"\nhidden = 192\nhistory = 10\ndropout = 0.1\nfit_weight = 0.25'
LLAMA = 'kind = "llama"\nrank = 16\nhistory = 32'
RECIPE = """name = "bench"
data = "."
base = "{base}"
[model]
{model}
bits = 7
embedding_bits = [7, 7]
[training]
seed = 1
epochs = 1
batch_words = {batch}
learning_rate = {rate}
base_learning_rate = 1e-4
schedule = "constant"
weight_decay = 0.01
{training}
"""


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        self.base = AutoModel.from_pretrained(ENCODER, add_pooling_layer=False)
        self.base.embeddings.word_embeddings.requires_grad_(False)
        self.context = nn.GRU(384, 192, batch_first=True)
        self.heads = nn.Linear(192, 2 * len(ACTS))

    def forward(self, dialogues):
        """The loss, and the positions computed, padding and all."""
        device = self.heads.weight.device
        turns = [turn for dialogue in dialogues for turn in dialogue]
        inputs = self.tokenizer([turn["text"] for turn in turns], padding=True, return_tensors="pt").to(device)
        mask = inputs.attention_mask[..., None]
        vectors = (self.base(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)
        lengths = [len(dialogue) for dialogue in dialogues]
        logits = self.heads(self.context(pad_sequence(vectors.split(lengths), batch_first=True))[0]).mT
        acts = torch.tensor([ACTS.index(turn["act"]) for turn in turns], device=device)
        acts = pad_sequence(acts.split(lengths), batch_first=True, padding_value=IGNORED)
        return cross_entropy(logits[:, :4], acts) + cross_entropy(logits[:, 4:, :-1], acts[:, 1:]), mask.numel()


class Generator(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(DECODER)
        base = AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.float32)
        self.base = get_peft_model(base, LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"))
        self.acts = nn.Embedding.from_pretrained(torch.zeros(len(ACTS), base.config.hidden_size), freeze=False)

    def forward(self, dialogues, reduction="mean"):
        [line_break], rows = self.tokenizer.encode("\n"), []
        for dialogue in dialogues:
            row = []
            for at, turn in enumerate(dialogue):
                ids = self.tokenizer.encode(turn["text"])
                pairs = zip([line_break, *ids], [*ids, line_break])
                row += [(token, ACTS.index(turn["act"]), target if at else IGNORED) for token, target in pairs]
            rows.append(torch.tensor(row, device=self.acts.weight.device))
        tokens, acts, targets = pad_sequence(rows, batch_first=True, padding_value=IGNORED).unbind(2)
        embedded = self.base.get_input_embeddings()(tokens.clamp(0)) + self.acts(acts.clamp(0))
        logits = self.base(inputs_embeds=embedded, use_cache=False).logits
        losses = cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction=reduction)
        return losses if reduction == "mean" else losses[targets.flatten() != IGNORED], tokens.numel()

    @torch.no_grad()
    def perplexity(self, dialogues):
        """Over the turns that actwise validates on: all but a dialogue's first and last."""
        return math.exp(torch.cat([self([turns[:-1]], "none")[0] for turns in dialogues if len(turns) > 2]).mean())


def run_peer(model, dialogues, steps):
    """Returns the positions computed and the seconds taken, both after a first, untimed step."""
    optimiser = torch.optim.AdamW([weight for weight in model.train().parameters() if weight.requires_grad], RATE)
    rest, positions = iter(dialogues), 0
    for step in range(steps + 1):
        if step == 1:
            positions, begun = 0, time.perf_counter()
        batch, size = [], 0
        while size < BATCH_TOKENS:
            batch.append(next(rest))
            size += sum(len(model.tokenizer.tokenize(turn["text"])) + 1 for turn in batch[-1])
        loss, computed = model(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        positions += computed
        # Waits for a GPU.
        loss.item()
    return positions, time.perf_counter() - begun


def run_ours(program, folder, device, base, model, training, steps):
    """Yields the figure, tokens and seconds at each validation. The first step is timed too."""
    with tempfile.TemporaryDirectory() as out:
        recipe = Path(out, "recipe.toml")
        recipe.write_text(RECIPE.format(base=base, model=model, batch=BATCH_TOKENS, rate=RATE, training=training))
        command = [program, "train", recipe, "--data", folder, "--out", out, "--device", device, "--max-steps", str(steps)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            try:
                for line in run.stderr:
                    if found := re.search(r"validation \w+ ([\d.]+).*\((\d+) words in ([\d.]+) s\)", line):
                        yield [float(number) for number in found.groups()]
                if run.wait():
                    sys.exit(f"actwise failed: {line}")
            finally:
                run.kill()


def main():
    program, corpus = sys.argv[1], Path(sys.argv[2])
    train, validation = read_split(corpus, "train", 600), read_split(corpus, "validation", 40)
    # actwise would leave out a validation dialogue that also stands in the training data.
    key = lambda turn: re.sub(r"\W", "", turn["text"].lower())
    seen = {key(turn) for turns in train for turn in turns if len(turn["text"].split()) > 2}
    validation = [turns for turns in validation if not any(key(turn) in seen for turn in turns)]
    with tempfile.TemporaryDirectory() as folder:
        for split, dialogues in [("train", train), ("validation", validation)]:
            Path(folder, f"{split}.jsonl").write_text("".join(json.dumps({"turns": turns}) + "\n" for turns in dialogues))
        gpus = ["cuda"] if torch.cuda.is_available() else ["mps"] if torch.backends.mps.is_available() else []
        for ours, theirs in [("cpu", "cpu"), *(("gpu", gpu) for gpu in gpus)]:
            if sys.argv[3:] not in ([], [ours]):
                continue
            torch.manual_seed(1)

            def report(case, **figures):
                about = {"case": case, "device": ours, "threads": torch.get_num_threads(), "peer": f"PyTorch {torch.__version__}"}
                print(json.dumps(about | {name: round(value, 2) for name, value in figures.items()}), flush=True)

            generator = Generator().to(theirs)
            for case, peer, base, model, steps in [
                ("minilm-tokens-a-second", Tagger().to(theirs), ENCODER, BERT, PEER_STEPS),
                ("smollm-tokens-a-second", generator, DECODER, LLAMA, PEER_STEPS // 2),
            ]:
                positions, peer_seconds = run_peer(peer, train, PEER_STEPS)
                # On a GPU, the steps up to the first validation compile shaders, and are left out.
                often, steps = (1, steps) if ours == "cpu" else (5, 2 * PEER_STEPS)
                marks = [*run_ours(program, folder, ours, base, model, f"validations_per_epoch = {often}\nvalidation_dialogues = 8", steps)]
                (_, tokens_before, before), (_, tokens, seconds) = marks[0] if ours == "gpu" else (0, 0, 0), marks[-1]
                report(case, ours=(tokens - tokens_before) / (seconds - before), theirs=positions / peer_seconds)

            goal = generator.eval().perplexity(validation)
            training = "output_tokens = 4096\nvalidations_per_epoch = 22"
            for perplexity, _, seconds in run_ours(program, folder, ours, DECODER, LLAMA, training, 4 * PEER_STEPS):
                if perplexity <= goal:
                    break
            report("smollm-seconds-to-a-loss", goal_perplexity=goal, our_perplexity=perplexity, ours=seconds, theirs=peer_seconds)


main()
