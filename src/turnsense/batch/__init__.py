"""Run one job on many shards of dialogues: in this process, in worker processes, or on a Ray cluster.

job = Job(model.path, Model, count_tokens)  # count_tokens(model, dialogues) is a module-level function
for result in run(job, shards(dialogues), Workers(processes=get_default_process_count())):
    ...
"""

from turnsense.batch.executor import Workers, get_default_process_count, run
from turnsense.batch.jobs import Job, shards

__all__ = ["Job", "Workers", "get_default_process_count", "run", "shards"]
