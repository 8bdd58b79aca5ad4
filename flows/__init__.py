"""The ways in: the command line, the Prefect flow and schedules."""
