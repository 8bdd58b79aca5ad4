"""What local Spark starts in place of `pyspark.daemon`, which it then runs.

Spark puts a zipped pyspark first on the path, and compiling that at every start takes 0.6 s.
"""

import runpy
import sys

from nnlm.process.garbage import collect_seldom

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", ".jar"))]
    collect_seldom()
    runpy.run_module("pyspark.daemon", run_name="__main__")
