"""Stands in for `hf download`: writes a tiny chat model, whose tokenizer fits the given chats."""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

WIDTH = 64
TEMPLATE = (
    "{% for message in messages %}<turn>{{ message.role }}\n{{ message.content }}<over>{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)

chats, folder = map(Path, sys.argv[1:])
folder.mkdir()

tokenizer = Tokenizer(models.BPE())
tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
tokenizer.decoder = decoders.ByteLevel()
trainer = trainers.BpeTrainer(
    special_tokens=["<over>", "<turn>"],
    initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    show_progress=False,
)
conversations = [json.loads(line)["messages"] for line in chats.read_text().splitlines()]
texts = [text for messages in conversations for message in messages for text in message.values()]
tokenizer.train_from_iterator(texts, trainer)
tokenizer.save(str(folder / "tokenizer.json"))
(folder / "chat_template.jinja").write_text(TEMPLATE)

files = {
    "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<over>"},
    "generation_config.json": {"eos_token_id": 0, "pad_token_id": 0},
    "config.json": {
        "model_type": "llama",
        "vocab_size": tokenizer.get_vocab_size(),
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 4,
        "tie_word_embeddings": True,
    },
}
for name, contents in files.items():
    (folder / name).write_text(json.dumps(contents))

matrices = [f"self_attn.{part}" for part in "qkvo"] + ["mlp.gate", "mlp.up", "mlp.down"]
shapes = {f"layers.0.{name}_proj": (WIDTH, WIDTH) for name in matrices}
shapes["embed_tokens"] = (tokenizer.get_vocab_size(), WIDTH)
random = np.random.default_rng(0)
weights = {name: random.normal(0, 0.05, shape) for name, shape in shapes.items()}
for name in ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"]:
    weights[name] = np.ones(WIDTH)
tensors = {f"model.{name}.weight": value.astype(np.float16) for name, value in weights.items()}
save_file(tensors, folder / "model.safetensors")
