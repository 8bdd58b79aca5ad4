"""About how much space a run takes, from what 119 MB of Chinese news took."""

import shutil

from rich.filesize import decimal

from nnlm.corpus.files import SourceFile
from nnlm.errors import NnlmError
from nnlm.settings import Settings

BYTES_PER_WORD = {
    "svd": 1600,
    "train": 1300,
    **dict.fromkeys(("svd_bin", "nnlm_bin"), 550),
    **dict.fromkeys(("export_svd", "export_nnlm"), 2100),
}


def estimate_bytes(settings: Settings, stages: list[str], text_bytes: int) -> int:
    """Larger corpora repeat themselves more, and take less."""
    longer, pairs = settings.ngram.order - 1, 0.16 * settings.cooccur.window**0.68
    orders = longer * min(longer, 4) / 4  # Short n-grams repeat, and so take less.
    per_text_byte = {
        "tokenize": 1.0,
        "encode": 0.9,
        "windows": 0.45,
        "termdoc": 0.2,
        "ngrams": 0.6 * orders,
        "ngram_lm": 1.1 * orders,
        "arpa_mix": 2.6 * orders,
        "arpa_rank": 1.0 * orders,
        "arpa": 3.9 * orders,
        "cooccur": pairs,
        "svd": pairs * settings.svd.subsampled,
    }
    words = min(10 * text_bytes**0.5, settings.vocab.max_size or text_bytes)  # Heaps' law.
    return round(
        sum(
            per_text_byte.get(stage, 0) * text_bytes + BYTES_PER_WORD.get(stage, 0) * words
            for stage in stages
        )
    )


def check_space(settings: Settings, stages: list[str], files: list[SourceFile]) -> str:
    text_bytes = sum(file.text_bytes for file in files)
    needed, output = estimate_bytes(settings, stages, text_bytes), settings.output_location()
    finding = f"a run takes about {decimal(needed)}"
    if not output.is_local:
        return finding
    free = shutil.disk_usage(output.path).free
    if free < needed:
        raise NnlmError(
            f"{finding}, and only {decimal(free)} are free. Try `nnlm clean` or --only."
        )
    return f"{finding}, and {decimal(free)} are free"
