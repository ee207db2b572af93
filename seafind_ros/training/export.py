"""Between a network in torch and its ONNX graph, which also holds the weights that fine-tuning starts from."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper

OPSET, IR_VERSION = 18, 8  # what the ONNX Runtime of JetPack 6 reads
HALF = ".half"
LARGE = 4096  # weights in a tensor


def read_weights(network: torch.nn.Module, path: Path) -> None:
    stored = {tensor.name.removesuffix(HALF): tensor for tensor in onnx.load(path).graph.initializer}
    for key, weight in network.eval().state_dict().items():
        if weight.is_floating_point():
            weight.copy_(torch.from_numpy(numpy_helper.to_array(stored[key]).astype(np.float32)))


def write_graph(
    network: torch.nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], path: Path, *, any_size: bool = False
) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of its own deprecations
        # Unoptimised, the weights keep their names. ONNX Runtime optimises as it loads.
        program = torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamic_shapes=[dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)] * len(inputs) if any_size else None,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    if program is None:
        raise RuntimeError("torch exported no graph")
    model = program.model_proto
    graph, model.ir_version = model.graph, IR_VERSION
    # The exporter's notes hold paths on the machine that trained the model.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")  # type: ignore[attr-defined]
    # Stored in 16 bits, the weights take half the room. They are widened once, when the graph loads.
    for tensor in graph.initializer:
        if (weights := numpy_helper.to_array(tensor)).size >= LARGE:
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [tensor.name + HALF], [tensor.name], to=onnx.TensorProto.FLOAT)
            )
            tensor.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), tensor.name + HALF))
    onnx.save(model, path)
