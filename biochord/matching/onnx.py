"""Networks in the ONNX format, which run without the library that trained them."""

import copy
import io
import os
import threading
import warnings
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, ReadError, file_errors, needs_extra
from biochord.matching.base import Encoder, Ids, Samples, as_rows

TORCH_LOCK = threading.RLock()
"""PyTorch's seed and its exporter belong to the whole process, and folds may run in threads."""

# ONNX Runtime reports its use to Microsoft, unless it finds this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_MOST_BYTES = 500_000_000
_FATAL_ONLY = 4  # ONNX Runtime's log level.


class Onnx(Encoder):
    """A network that was trained elsewhere. It is kept whole inside the model or store.

    If its input has two axes (rows x features), a window's vector is the mean of its rows'. If it
    has three (1 x time x features), the window's rows are one sequence. The first output is used.
    It must not have learned from your background people, whose scores set the threshold.

    Args:
        model: The path of an ONNX file, or a `torch.nn.Module`, which `fit` exports.
        sequence: Whether that module takes a sequence.
    """

    learns = False

    def __init__(self, model: Any, *, sequence: bool = False) -> None:
        self.model = model
        self.sequence = sequence
        self._name = "The ONNX model"
        if isinstance(model, str | PathLike):
            self._name, self.model = str(model), _read(Path(model).expanduser())
            self._session  # noqa: B018 - a damaged file is refused now, by its name.

    def __sklearn_clone__(self) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def __repr__(self) -> str:
        size = f"{self.model.size} bytes" if isinstance(self.model, np.ndarray) else "a module"
        return f"Onnx({size})"

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        with TORCH_LOCK:
            if not isinstance(self.model, np.ndarray):
                rows = as_rows(samples[0])
                self.model = export(
                    self.model, rows[None] if self.sequence else rows, self.sequence
                )
        return self

    def encode(self, samples: Samples) -> Array:
        return np.array([self._encode(as_rows(sample)) for sample in samples])

    def run(self, batch: Array) -> Array:
        """The first output for a batch, as rows x dimensions."""
        (given,) = self._session.get_inputs()
        kind = np.float64 if given.type == "tensor(double)" else np.float32
        try:
            found = np.asarray(self._session.run(None, {given.name: batch.astype(kind)})[0])
        except Exception as error:
            raise InputError(
                f"{self._name} does not fit these features: it takes {given.type} of shape "
                f"{given.shape}, and got {list(batch.shape)}. {error}"
            ) from error
        if found.dtype.kind != "f" or found.ndim < 2 or not np.isfinite(found).all():
            raise InputError(
                f"{self._name} must first give a vector of finite numbers for each row, but gave "
                f"{found.dtype} of shape {list(found.shape)}."
            )
        return found.reshape(-1, found.shape[-1])

    def _encode(self, rows: Array) -> Array:
        shape = self._session.get_inputs()[0].shape
        # A file that was exported for a batch of one takes its rows singly.
        batches = (
            rows[None, None] if len(shape) == 3 else rows[:, None] if 1 in shape[:1] else [rows]
        )
        vector: Array = np.concatenate([self.run(batch) for batch in batches]).mean(axis=0)
        return vector

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
        try:
            session = onnxruntime.InferenceSession(
                self.model.tobytes(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:
            raise ReadError(
                f"{self._name} is damaged, or is no ONNX model with its weights inside: {error}"
            ) from error
        if len(inputs := session.get_inputs()) != 1:
            raise InputError(f"{self._name} must have one input, but has {len(inputs)}.")
        return session


def export(module: Any, example: Array, sequence: bool = False) -> Array:
    """The bytes of a PyTorch module as ONNX, for any number of rows like the example's."""
    with needs_extra("Exporting a PyTorch module", "train"):
        import onnx  # noqa: F401 - the exporter needs it.
        import torch

    file: Any = io.BytesIO()
    # The newer exporter takes many seconds, and writes this machine's paths into the file.
    with TORCH_LOCK, warnings.catch_warnings(action="ignore"):
        try:
            torch.onnx.export(
                copy.deepcopy(module).cpu().float().eval(),
                (torch.tensor(example, dtype=torch.float32),),
                file,
                input_names=["features"],
                dynamic_axes={"features": {int(sequence): "rows"}},
                dynamo=False,
            )
        except Exception as error:
            raise InputError(
                f"Cannot export {type(module).__name__} for features of shape "
                f"{list(example.shape)}: {error}"
            ) from error
    return np.frombuffer(file.getvalue(), np.uint8)


def _read(path: Path) -> Array:
    with file_errors(ReadError, f"read {path}"):
        if path.stat().st_size > _MOST_BYTES or not path.is_file():
            raise ReadError(f"{path} must be a file of at most {_MOST_BYTES / 1e6:g} MB.")
        return np.frombuffer(path.read_bytes(), np.uint8)
