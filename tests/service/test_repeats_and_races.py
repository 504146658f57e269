"""Requests that come twice, or at the same moment."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa

import qrchub
from qrchub_core.data.table import Table, TableInfo
from qrchub_migrations import migrate
from qrchub_store import datasets, members, requests, usage
from qrchub_store.database import open_database
from qrchub_store.inputs import Inputs
from support import steps
from support.members import WAVE, enrolling
from support.service import FEATURES, running_service
from support.waiting import eventually


def test_a_repeat_gets_its_job_although_it_would_be_refused_now(new_settings):
    with (
        running_service(new_settings("embedded")) as service,
        enrolling(service.client, service.url) as add,
    ):
        ada, dataset = add(), service.client.share_dataset(service.client.upload(WAVE).id)
        uploaded = ada.client.run(FEATURES, WAVE, key="one")
        borrowed = ada.client.run(FEATURES, dataset, key="two")

        service.client.delete_dataset(dataset.id)
        service.client.members.set_limits(ada.name, storage_limit=0)

        assert ada.client.submit(FEATURES, WAVE, key="one").id == uploaded.id
        assert ada.client.submit(FEATURES, dataset, key="two").id == borrowed.id
        with pytest.raises(qrchub.InvalidInput, match="no dataset"):
            ada.client.submit(FEATURES, dataset, key="three")


def test_deleting_a_job_and_its_dataset_at_once_does_not_deadlock(new_settings, monkeypatch):
    blocked = sa.text(
        "SELECT count(*) FROM pg_stat_activity"
        " WHERE wait_event_type = 'Lock' AND datname = current_database()"
    )
    with closing(open_database(new_settings("shared").database)) as database:
        migrate(database)
        steps.enrol(database)
        table = Table(TableInfo(rows=3, columns=["x"], signals=["x"]), np.ones((3, 1)))
        dataset = datasets.add(database, "ada", table, "x", "hash").id
        job = steps.submit(database, inputs=Inputs({dataset}))
        requests.cancel(database, "ada", job)
        pool, add_bytes, deletions = ThreadPoolExecutor(1), usage.add_bytes, []

        def once_the_job_is_being_deleted(*arguments):
            deletions.append(pool.submit(requests.delete, database, "ada", job))
            with database.read() as connection:
                eventually(lambda: connection.scalar(blocked))
            return add_bytes(*arguments)

        monkeypatch.setattr(usage, "add_bytes", once_the_job_is_being_deleted)
        with pool:
            datasets.delete(database, "ada", dataset)
            deletions[0].result()
        assert members.detail(database, "ada").stored_bytes == 0
