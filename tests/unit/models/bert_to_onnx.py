"""Writes a published BERT model as an ONNX folder, for models whose ONNX form CI cannot fetch.

The weights and the tokenizer are the real ones. Only the graph is spelled out here, which
saves the tests from installing torch.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

INPUTS = ("input_ids", "token_type_ids")


class Graph:
    def __init__(self, weights):
        self.weights = {name.removeprefix("bert."): value for name, value in weights.items()}
        self.nodes, self.constants = [], []

    def op(self, kind, *inputs, **attributes):
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def linear(self, x, name):
        product = self.op("MatMul", x, self.weights[f"{name}.weight"].T)
        return self.op("Add", product, self.weights[f"{name}.bias"])

    def norm(self, x, name):
        scale, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.op("LayerNormalization", x, scale, bias, epsilon=1e-12)

    def embeddings(self):
        def look_up(kind, ids):
            return self.op("Gather", self.weights[f"embeddings.{kind}_embeddings.weight"], ids)

        length = self.op("Gather", self.op("Shape", "input_ids"), 1)
        x = self.op("Add", look_up("word", "input_ids"), look_up("token_type", "token_type_ids"))
        x = self.op("Add", x, look_up("position", self.op("Range", 0, length, 1)))
        return self.norm(x, "embeddings")

    def layer(self, x, name, heads, size):
        def split(part, order):
            projected = self.linear(x, f"{name}.attention.self.{part}")
            return self.op(
                "Transpose", self.op("Reshape", projected, [0, 0, heads, -1]), perm=order
            )

        def residual(y, skipped, part):
            total = self.op("Add", self.linear(y, f"{name}.{part}.dense"), skipped)
            return self.norm(total, f"{name}.{part}")

        scores = self.op("MatMul", split("query", [0, 2, 1, 3]), split("key", [0, 2, 3, 1]))
        shares = self.op("Softmax", self.op("Mul", scores, np.float32((size / heads) ** -0.5)))
        mixed = self.op("MatMul", shares, split("value", [0, 2, 1, 3]))
        joined = self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])
        x = residual(joined, x, "attention.output")
        return residual(self.op("Gelu", self.linear(x, f"{name}.intermediate.dense")), x, "output")

    def _constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name


def export(repository, folder):
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_text())
    graph = Graph(load_file(hf_hub_download(repository, "model.safetensors")))
    x = graph.embeddings()
    for n in range(config["num_hidden_layers"]):
        x = graph.layer(
            x, f"encoder.layer.{n}", config["num_attention_heads"], config["hidden_size"]
        )
    if "classifier.weight" in graph.weights:
        pooled = graph.op("Tanh", graph.linear(graph.op("Gather", x, 0, axis=1), "pooler.dense"))
        x = graph.linear(pooled, "classifier")
    inputs = [helper.make_tensor_value_info(n, TensorProto.INT64, [1, "tokens"]) for n in INPUTS]
    output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "bert", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 20)],
        ir_version=9,
    )
    onnx.save(model, folder / "model.onnx")
    shutil.copyfile(hf_hub_download(repository, "tokenizer.json"), folder / "tokenizer.json")
    return folder
