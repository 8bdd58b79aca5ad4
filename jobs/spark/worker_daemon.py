"""What local Spark starts in place of `pyspark.daemon`, which it then runs.

Spark puts a zipped pyspark first on the path, and compiling that at every start takes a second.
"""

import gc
import runpy
import sys

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", ".jar"))]
    gc.set_threshold(100_000)  # Imports and packs of files make many objects that stay.
    runpy.run_module("pyspark.daemon", run_name="__main__")
