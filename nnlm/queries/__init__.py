"""What can be asked of a published run. None of it needs Spark, Java or Prefect."""
