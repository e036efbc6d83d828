"""Gives the browser peers the default models' checkpoints in their own formats, and everyone the
same inputs. Models that are there already are kept.

Usage, through `make bench-browser`: browser.py FOLDER DAILYDIALOG_FOLDER
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
import onnx
from gguf import GGMLQuantizationType as Type
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.torch import load_file
from transformers import AutoTokenizer

from common import DECODER, ENCODER, read_split

# What transformers.js's own docs load for the encoder.
ONNX_ENCODER = "Xenova/all-MiniLM-L6-v2"
SAMPLES = 24


def read_json(name, file):
    return json.loads(Path(hf_hub_download(name, file)).read_text())


def write_gguf(path, name, bits):
    """As llama-quantize does at these widths: matrices at `bits`, and the table of tokens at 8."""
    config, tokenizer = read_json(name, "config.json"), read_json(name, "tokenizer.json")
    kind, heads, layers = (config[key] for key in ["model_type", "num_attention_heads", "num_hidden_layers"])
    out = gguf.GGUFWriter(path, kind)
    out.add_block_count(layers)
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads)
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    if kind == "llama":
        out.add_head_count_kv(config["num_key_value_heads"])
        out.add_layer_norm_rms_eps(config["rms_norm_eps"])
        out.add_rope_freq_base(config["rope_theta"])
        out.add_tokenizer_model("gpt2")
        out.add_tokenizer_pre("smollm")
        out.add_token_merges(tokenizer["model"]["merges"])
        out.add_bos_token_id(config["bos_token_id"])
        out.add_eos_token_id(config["eos_token_id"])
        out.add_add_bos_token(False)
    else:
        out.add_layer_norm_eps(config["layer_norm_eps"])
        out.add_causal_attention(False)
        out.add_token_type_count(config["type_vocab_size"])
        out.add_tokenizer_model("bert")
        tokens = [token if token in special else token[2:] if token.startswith("##") else "▁" + token for token in tokens]
    out.add_token_list(tokens)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[kind.upper()], layers)
    for theirs, tensor in load_file(hf_hub_download(name, "model.safetensors")).items():
        if theirs.startswith("pooler") or theirs.endswith("position_ids"):
            continue
        ours, values = names.get_name(theirs, [".weight", ".bias"]), tensor.float().numpy()
        if theirs.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp turns neighbouring pairs, not the halves of a head.
            values = values.reshape(-1, 2, config["hidden_size"] // heads // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        stored = Type.Q8_0 if ours == "token_embd.weight" else bits if values.ndim == 2 and ours.startswith("blk") else Type.F32
        out.add_tensor(ours, gguf.quantize(values, stored), raw_dtype=stored)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def write_onnx(path, precision):
    """With ONNX Runtime's own builder, which fuses attention and scores only the last position."""
    source = Path(hf_hub_download(DECODER, "model.safetensors")).parent
    with tempfile.TemporaryDirectory() as folder:
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", source, "-o", folder, "-c", folder]
        subprocess.run([*builder, "-p", precision, "-e", "cpu", "--extra_options", "prune_lm_head=true"], check=True, stdout=sys.stderr)
        model = onnx.load(f"{folder}/model.onnx")
    # transformers.js takes the size of a head from the inputs' shapes.
    config = read_json(DECODER, "config.json")
    for cached in model.graph.input[2:]:
        cached.type.tensor_type.shape.dim[-1].dim_value = config["hidden_size"] // config["num_attention_heads"]
    if precision == "int4":
        onnx.save(model, path)
    else:
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantize_dynamic(model, path, ["MatMul"], weight_type=QuantType.QInt8, extra_options=options)


def write_models(folder):
    for name, source in [("minilm", ONNX_ENCODER), ("smollm", DECODER)]:
        (folder / name / "onnx").mkdir(parents=True, exist_ok=True)
        for file in ["config.json", "tokenizer.json", "tokenizer_config.json"]:
            shutil.copyfile(hf_hub_download(source, file), folder / name / file)
    for file, write in {
        "minilm/onnx/model_quantized.onnx": lambda path: shutil.copyfile(hf_hub_download(ONNX_ENCODER, "onnx/model_quantized.onnx"), path),
        "minilm-q5.gguf": lambda path: write_gguf(path, ENCODER, Type.Q5_0),
        "minilm-q8.gguf": lambda path: write_gguf(path, ENCODER, Type.Q8_0),
        "smollm-q4.gguf": lambda path: write_gguf(path, DECODER, Type.Q4_0),
        "smollm-q8.gguf": lambda path: write_gguf(path, DECODER, Type.Q8_0),
        "smollm/onnx/model_q4.onnx": lambda path: write_onnx(path, "int4"),
        "smollm/onnx/model_quantized.onnx": lambda path: write_onnx(path, "fp32"),
    }.items():
        if not (folder / file).exists():
            write(folder / "partial")
            (folder / "partial").rename(folder / file)


def inputs(corpus):
    """Contexts by their turns, and turns of 128 tokens with their line break. No last turn comes twice."""
    tokenizer, dialogues = AutoTokenizer.from_pretrained(DECODER), read_split(corpus, "validation", 1000)
    texts = list(dict.fromkeys(turn["text"] for turns in dialogues for turn in turns))
    rest = iter(texts)
    take = lambda count: [next(rest) for _ in range(count)]
    contexts = {count: [take(count) for _ in range(SAMPLES)] for count in [1, 5, 50]}
    long = [tokenizer.decode(tokenizer.encode(" ".join(take(30)))[:127]) for _ in range(SAMPLES)]
    return {"contexts": contexts, "long": [[text] for text in long if len(tokenizer.encode(f"\n{text}")) == 128]}


folder = Path(sys.argv[1])
write_models(folder)
(folder / "inputs.json").write_text(json.dumps(inputs(Path(sys.argv[2]))))
