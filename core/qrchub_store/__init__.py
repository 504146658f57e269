"""Jobs, arrays and datasets in SQLite or Postgres. The job row is the truth.

The client shares `settings`, the records, `npy` and `strict_json`, which import no SQLAlchemy.
"""
