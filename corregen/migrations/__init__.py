"""Everything that knows what an earlier release stored. Other code calls these functions when it opens a file.

| module            | brings up to date                                                  |
| `files`           | feature files, models, the cache's records and `metrics.csv`       |
| `results`         | a results folder's table, its `run.json` and its record            |
| `digests`         | the content of rows, in a folder that has no digest for each       |
| `listings`        | which of its input's files a folder has as rows                    |
| `options`         | the options of a folder that did not record them                   |
| `checked_columns` | which model is of which checked column, and which value was judged |
| `scorers`         | the scorers of a version 2 model                                   |
| `first_models`    | the trust of a version 1 model, which has no scorers               |
| `runs`            | the runs of a workflow's results folder, and their cached files    |
| `embeddings`      | the cache of embeddings                                            |

A migration leaves the file on the disk as it is, and returns what is already current unchanged. It tests for the old
shape where it can, and not for the version, since `save` and `learn` write old content under the newest version.
Each module may import whatever its callers may, so the layers of the package hold through it.
"""
