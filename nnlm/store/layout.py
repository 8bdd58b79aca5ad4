"""The names inside an output folder, and the version of all that is stored there."""

import re

FORMAT_VERSION = 1
MARKER_NAME = "nnlm-output.json"
LOCK_NAME = "nnlm-output.lock"
LATEST, RUNS, STAGES, LOGS = "latest", "runs", "stages", "logs"
RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}")
RUN_NAME, HOLD_NAME = "run.json", "held.json"
# In an object store, which has no lock: an object for each running writer.
WRITERS = "writers"
# In a stage's folder: builds, named by fingerprint and attempt, and what outlives an attempt.
BUILD_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}")
CACHE, SCRATCH_PREFIX = "shelf", "scratch-"
SCRATCH_NAME = re.compile(SCRATCH_PREFIX + r"[0-9a-f]{16}(-[0-9a-f]{8})?")
# In the cache: a folder for each entry, and the file that describes it.
ENTRY_FOLDER, ENTRY_NAME = re.compile(r"unit-[0-9a-f]{8}"), "unit.json"
# In a filter's table: the output folder that it works in, and what marks the table as whole.
FILTER_WORK, SUCCESS_NAME = "_nnlm", "_SUCCESS"
# A key in the metadata of its files, by which a run knows to read only the rows that were kept.
FILTERED_MARK, KEPT = b"nnlm.filtered", "kept"
# The texts that a program last gave to `nnlm.build`.
TEXTS, TEXTS_NAME = "texts", re.compile(r"[0-9a-f]{16}\.parquet")
ARPA_NAME, REPORT_NAME = "model.arpa", "index.html"
# In a run: added to the name of a file that is written on request, for the note in its place.
NOTE_SUFFIX = ".README"
