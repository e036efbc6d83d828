"""Writes what transformers makes of five checkpoints to tests/fixtures/reference.json.

Three are the built-in recipes' bases. Two are tiny and random, and are made here if they are missing.
"""

import json
from pathlib import Path

import torch
import transformers
from tokenizers.implementations import BertWordPieceTokenizer, ByteLevelBPETokenizer
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

FIXTURES = Path(__file__).parent.parent / "fixtures"
TEXTS = [
    "Are you coming tonight?",
    "im at the café, it's 12:45 lol",
    "Dr. O'Neill's e-mail costs $1,024.50 (unbelievably) 🙂 你好",
    "[SEP] <|im_end|> stay text",
]


def rounded(tensor):
    return [round(value, 5) for value in tensor.flatten().tolist()]


def make_tiny(kind):
    folder = FIXTURES / "checkpoints" / kind
    if folder.exists():
        return str(folder)
    lines = (FIXTURES / "dialogues.jsonl").read_text().splitlines()
    texts = [turn["text"] for line in lines for turn in json.loads(line)["turns"]]
    tokenizer = BertWordPieceTokenizer() if kind == "bert" else ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(texts, vocab_size=400, show_progress=False)
    sizes = {"hidden_size": 40, "intermediate_size": 72, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"vocab_size": tokenizer.get_vocab_size() + 3, "initializer_range": 0.15}
    torch.manual_seed(1)
    if kind == "bert":
        model = transformers.BertModel(transformers.BertConfig(**sizes, max_position_embeddings=260), add_pooling_layer=False)
    else:
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, num_key_value_heads=2, tie_word_embeddings=True))
    for weight in model.parameters():
        if weight.dim() == 1:
            weight += 0.1 * torch.randn_like(weight)
    model.to(torch.bfloat16).save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    return str(folder)


def tokens(source):
    tokenizer = AutoTokenizer.from_pretrained(source, split_special_tokens=True)
    return tokenizer, [tokenizer.encode(text, add_special_tokens=False) for text in TEXTS]


def encoder(source):
    """The first four values of each token's state, and the last layer's attention to the first text's tokens."""
    tokenizer, texts = tokens(source)
    model = AutoModel.from_pretrained(source, dtype=torch.float32, attn_implementation="eager").eval()
    marked = [torch.tensor([[tokenizer.cls_token_id, *ids, tokenizer.sep_token_id]]) for ids in texts]
    states = torch.cat([model(ids).last_hidden_state[0, :, :4] for ids in marked])
    attention = model(marked[0], output_attentions=True).attentions[-1].mean((0, 1, 2))[1:-1]
    return {"tokens": texts, "values": rounded(states), "attention": rounded(attention)}


def decoder(source):
    """With the texts as lines, the surprise of each token after the first line."""
    tokenizer, texts = tokens(source)
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).eval()
    [line_break] = tokenizer.encode("\n", add_special_tokens=False)
    ids = torch.tensor([*(token for ids in texts for token in [line_break, *ids]), line_break])
    losses = torch.nn.functional.cross_entropy(model(ids[None]).logits[0, :-1], ids[1:], reduction="none")
    return {"tokens": texts, "values": rounded(losses[len(texts[0]) + 1 :])}


with torch.no_grad():
    reference = {
        "transformers": transformers.__version__,
        "texts": TEXTS,
        "bert": encoder(make_tiny("bert")),
        "llama": decoder(make_tiny("llama")),
        **{name: encoder(name) for name in ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"]},
        **{name: decoder(name) for name in ["HuggingFaceTB/SmolLM2-135M"]},
    }
(FIXTURES / "reference.json").write_text(json.dumps(reference) + "\n")
