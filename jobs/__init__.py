"""Where work runs: the stage graph, Spark jobs and training ranks."""
