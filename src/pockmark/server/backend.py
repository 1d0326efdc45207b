"""What the Python models in `model_repository/` share. Importable only inside Triton."""

import json
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from pockmark.errors import BundleError, ScanError, ServerError, UsageError
from pockmark.inputs.bundle import Bundle, load_bundle
from pockmark.pipeline.interfaces import Array, Batch

if int(np.__version__.split(".")[0]) >= 2:
    raise RuntimeError("Triton's Python backend silently zeroes tensors under numpy 2")


def parameters(args: dict[str, str]) -> dict[str, str]:
    config = json.loads(args["model_config"])
    return {name: value["string_value"] for name, value in config["parameters"].items()}


def bundle_of(args: dict[str, str]) -> Bundle:
    given = parameters(args)
    bundle = load_bundle(Path(given["bundle"]))
    if bundle.digest != given["digest"]:
        raise BundleError(f"the bundle {bundle.folder} changed after its repository was written")
    return bundle


def tensor(request: Any, name: str) -> Array:
    """An optional input that was left out is empty."""
    given = triton.get_input_tensor_by_name(request, name)
    return np.zeros(0) if given is None else given.as_numpy()


def strings(request: Any, name: str) -> list[bytes]:
    return list(tensor(request, name))


def response(outputs: dict[str, Array]) -> Any:
    return triton.InferenceResponse([triton.Tensor(name, array) for name, array in outputs.items()])


def answer_each(requests: list[Any], answer: Callable[[Any], dict[str, Array]]) -> list[Any]:
    """A failure fails its own request alone, and shows the client none of the server's paths."""
    responses = []
    for request in requests:
        try:
            responses.append(response(answer(request)))
        except Exception as error:
            responses.append(failure(error))
    return responses


def failure(error: Exception) -> Any:
    if isinstance(error, UsageError):
        message, code = str(error), triton.TritonError.INVALID_ARG
    elif isinstance(error, ServerError):  # it is stopping, and the client should try again
        message, code = str(error), triton.TritonError.UNAVAILABLE
    elif isinstance(error, ScanError):
        message, code = str(error), triton.TritonError.INTERNAL
    else:
        triton.Logger.log_error("".join(traceback.format_exception(error)))
        message, code = f"{type(error).__name__}; see the server's log", triton.TritonError.INTERNAL
    return triton.InferenceResponse(error=triton.TritonError(message, code))


class ServedNetwork:
    """Another model of this server, which batches calls from all requests."""

    def __init__(self, model_name: str, outputs: list[str]) -> None:
        self._model_name, self._outputs = model_name, outputs

    def __call__(self, images: Batch) -> dict[str, Array]:
        if isinstance(images, np.ndarray):
            given = triton.Tensor("images", images)
        else:
            given = triton.Tensor.from_dlpack("images", images)
        reply = triton.InferenceRequest(
            model_name=self._model_name,
            requested_output_names=self._outputs,
            inputs=[given],
            preferred_memory=triton.PreferredMemory(triton.TRITONSERVER_MEMORY_CPU, 0),
        ).exec()
        if reply.has_error():
            code, message = reply.error().code(), reply.error().message()
            if code == triton.TritonError.UNAVAILABLE:
                raise ServerError(message)
            raise ScanError(message)
        # Copied, since the reply's shared memory is freed with it.
        return {out.name(): out.as_numpy().copy() for out in reply.output_tensors()}
