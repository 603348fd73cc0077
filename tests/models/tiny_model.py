"""A GGUF model that a real server loads at once. Each byte is a token, and with no weights it says nothing."""

import struct

WIDTH = 64
TOKENS = ["</s>", "<s>", "<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
UINT, INT, FLOAT, TEXT, ARRAY = 4, 5, 6, 8, 9

FACTS = {
    "general.architecture": (TEXT, "llama"),
    "llama.context_length": (UINT, 32768),
    "llama.embedding_length": (UINT, WIDTH),
    "llama.feed_forward_length": (UINT, WIDTH),
    "llama.block_count": (UINT, 1),
    "llama.attention.head_count": (UINT, 1),
    "llama.attention.head_count_kv": (UINT, 1),
    "llama.attention.layer_norm_rms_epsilon": (FLOAT, 1e-5),
    "tokenizer.ggml.model": (TEXT, "llama"),
    "tokenizer.ggml.tokens": (ARRAY, (TEXT, TOKENS)),
    "tokenizer.ggml.scores": (ARRAY, (FLOAT, [0.0] * len(TOKENS))),
    "tokenizer.ggml.token_type": (ARRAY, (INT, [3, 3, 2] + [6] * 256)),
    "tokenizer.ggml.eos_token_id": (UINT, 0),
    "tokenizer.ggml.bos_token_id": (UINT, 1),
    "tokenizer.ggml.unknown_token_id": (UINT, 2),
}
MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
SHAPES = {
    **dict.fromkeys(("token_embd", "output"), (WIDTH, len(TOKENS))),
    **dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), (WIDTH,)),
    **{f"blk.0.{name}": (WIDTH, WIDTH) for name in MATRICES},
}


def packed(kind, value):
    if kind == TEXT:
        return struct.pack("<Q", len(value)) + value.encode()
    if kind == ARRAY:
        kind, items = value
        return struct.pack("<IQ", kind, len(items)) + b"".join(packed(kind, item) for item in items)
    return struct.pack({UINT: "<I", INT: "<i", FLOAT: "<f"}[kind], value)


def tiny_model():
    head = b"GGUF" + struct.pack("<IQQ", 3, len(SHAPES), len(FACTS))
    for name, (kind, value) in FACTS.items():
        head += packed(TEXT, name) + packed(UINT, kind) + packed(kind, value)
    size = 0
    for name, shape in SHAPES.items():
        head += packed(TEXT, f"{name}.weight") + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, 0, size
        )
        size += 4 * shape[0] * (shape[1] if shape[1:] else 1)
    return head + bytes(-len(head) % 32 + size)
