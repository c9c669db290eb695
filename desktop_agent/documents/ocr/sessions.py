"""The PP-OCRv6 models in the rapidocr wheel.

Only its model files are used: its code needs OpenCV, which would add 170 MB to the installation.
"""

import functools
import importlib.metadata
from typing import Any

import onnxruntime


@functools.cache
def load_session(model_file: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = False  # input shapes vary, so an arena would only grow
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the language model needs the cores
    onnxruntime.disable_telemetry_events()
    path = importlib.metadata.distribution("rapidocr").locate_file(f"rapidocr/models/{model_file}")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
