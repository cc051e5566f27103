"""Local models in ONNX form, from the Hugging Face hub or from a folder."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mnemolog.errors import ModelUnavailable
from mnemolog.models.cooldown import Cooldown
from mnemolog.process import forks

if TYPE_CHECKING:
    from mnemolog.models.embedder import Vectors

# The length that the MiniLM family was trained for. Longer memories arrive here in chunks.
MAX_TOKENS = 256
_MAX_THREADS = 8
_TOKENIZER = "tokenizer.json"
_QUANTISED, _FULL = "onnx/model_quantized.onnx", "onnx/model.onnx"
_RETRY_AFTER_SECONDS = 15.0


@dataclass(frozen=True)
class ModelSource:
    """A model's place: `folder` if there is one, else the hub repository `name`."""

    name: str
    file: str | None = None
    folder: Path | None = None

    def find(self) -> tuple[Path, Path]:
        """Return the tokenizer and the weights, downloading them if they are not on disk."""
        if self.folder is None:
            return self._fetch(_TOKENIZER), self._fetch(self.file or _QUANTISED)
        usual = [_QUANTISED, Path(_QUANTISED).name, _FULL, Path(_FULL).name]
        tokenizer = self._first_present(self.folder, [_TOKENIZER])
        return tokenizer, self._first_present(self.folder, [self.file] if self.file else usual)

    @staticmethod
    def _first_present(folder: Path, names: list[str]) -> Path:
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise ModelUnavailable(f"The model folder {folder} has no {' or '.join(names)}.")

    def _fetch(self, file: str) -> Path:
        import huggingface_hub as hub

        try:
            cached = hub.try_to_load_from_cache(self.name, file)
            if isinstance(cached, str):
                return Path(cached)
            # This asks once, while a download retries an absent network for half a minute.
            hub.get_hf_file_metadata(
                hub.hf_hub_url(self.name, file), timeout=hub.constants.HF_HUB_ETAG_TIMEOUT
            )
            return Path(hub.hf_hub_download(self.name, file))
        except Exception as error:
            raise ModelUnavailable(
                f"Could not download {file} of {self.name} from the model hub "
                f"({type(error).__name__}). Check the name and the network, or set `path` to a "
                "folder that holds the model."
            ) from error


class _Transformer:
    """A tokenizer and an ONNX session, loaded at first use."""

    def __init__(self, source: ModelSource) -> None:
        self._source = source
        self._lock = forks.Lock()
        self._cooldown = Cooldown(_RETRY_AFTER_SECONDS)
        self._loaded: tuple[Callable[[Any], Any], Any, list[str]] | None = None

    def run(self, texts: Sequence[str] | Sequence[tuple[str, str]]) -> Iterator[Vectors]:
        """Yield the model's first output for each text or pair.

        Never as a batch: a quantised model scales its activations over the whole input, so
        that a text's vector would depend on its neighbours, and a rebuild would change it.
        """
        import numpy as np

        encode, session, names = self._loaded or self._load()

        def inputs(text: str | tuple[str, str]) -> dict[str, Any]:
            with forks.undisturbed:
                tokens = encode(text)
            rows = {
                "input_ids": tokens.ids,
                "attention_mask": [1] * len(tokens.ids),
                "token_type_ids": tokens.type_ids,
            }
            return {name: np.array([rows[name]], dtype=np.int64) for name in names}

        def infer(given: dict[str, Any]) -> Any:
            with forks.undisturbed:
                return session.run(None, given)

        try:
            # The threads do nothing but run the model. Each further step in Python would make
            # them wait for the interpreter, which the other tiers' workers keep busy.
            for outputs in _side_by_side(infer, list(map(inputs, texts))):
                yield outputs[0][0]
        except Exception as error:
            raise ModelUnavailable(
                f"The model {self._source.name} failed with {type(error).__name__}."
            ) from error

    def _load(self) -> tuple[Callable[[Any], Any], Any, list[str]]:
        with self._lock, self._cooldown.attempt():
            if self._loaded is None:
                tokenizer, weights = self._source.find()
                try:
                    with forks.undisturbed:
                        session = _open_session(weights)
                        names = [item.name for item in session.get_inputs()]
                        self._loaded = _open_tokenizer(tokenizer), session, names
                except Exception as error:
                    raise ModelUnavailable(
                        f"Could not load the model in {tokenizer.parent}: {error}. If a file is "
                        "damaged, delete it and fetch it again."
                    ) from error
            return self._loaded


def _open_session(weights: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Short texts gain more from running side by side than from splitting each over threads.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(str(weights), options, ["CPUExecutionProvider"])


def _open_tokenizer(path: Path) -> Callable[[Any], Any]:
    import tokenizers

    # Set in the file's own terms, which tokenizers 0.x and 1.x share; their methods differ.
    spec = json.loads(path.read_bytes())
    spec["padding"] = None
    spec["truncation"] = {
        "max_length": MAX_TOKENS,
        "strategy": "LongestFirst",
        "direction": "Right",
        "stride": 0,
    }
    tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(spec))
    if hasattr(tokenizer, "compile"):
        return tokenizer.compile().encode  # type: ignore[no-any-return]
    return lambda text: tokenizer.encode(*text if isinstance(text, tuple) else (text,))


_shared_transformer = cache(_Transformer)


def _side_by_side(run: Callable[[Any], Any], inputs: Sequence[Any]) -> Iterator[Any]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(len(inputs), cores or 1, _MAX_THREADS)
    if threads < 2:
        yield from map(run, inputs)
        return
    with ThreadPoolExecutor(threads, thread_name_prefix="mnemolog-model") as pool:
        try:
            results = pool.map(run, inputs)
        except RuntimeError:
            # No new threads while the interpreter exits, which is when a last flush runs.
            results = map(run, inputs)
        yield from results


class OnnxEmbedder:
    """A sentence model with mean pooling. One loaded copy serves the whole process."""

    def __init__(self, source: ModelSource) -> None:
        self.name = f"local:{source.name}" + (f":{source.file}" if source.file else "")
        self._model = _shared_transformer(source)

    def embed(self, texts: Sequence[str]) -> Vectors:
        import numpy as np

        return np.array(list(map(_pooled, self._model.run(texts))), dtype=np.float32)


def _pooled(output: Vectors) -> Vectors:
    mean: Vectors = output.mean(axis=0) if output.ndim == 2 else output
    return mean / max(math.sqrt(mean @ mean), 1e-12)


class OnnxReranker:
    """A cross-encoder with one logit for a query and a text."""

    def __init__(self, source: ModelSource) -> None:
        self._model = _shared_transformer(source)

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        logits = list(self._model.run([(query, text) for text in texts]))
        if any(logit.size != 1 for logit in logits):
            raise ModelUnavailable("The reranker's model is not a cross-encoder with one output.")
        return [(1 + math.tanh(logit.item() / 2)) / 2 for logit in logits]
