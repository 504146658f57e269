"""Apart from the other tests of the service, since one process can run only one at a time."""

from numpy.testing import assert_array_equal

from qrchub_core.exports.model_file import load_model
from qrchub_core.runs.local import run
from support.service import running_service


def test_export_restart_import_predict(new_settings, specs, datasets, tmp_path):
    samples, exported = datasets["samples"].values, []
    with running_service(new_settings("embedded")) as first:
        client = first.client
        matrix = {"dataset": client.upload(datasets["matrix"].values).id}
        qerc = specs["unitary"] | {"reservoir": specs["unitary"]["reservoir"] | matrix}
        forecaster = client.run(specs["forecast"], datasets["waves"].values[:, 1:])
        classifier = client.run(qerc, (samples, samples[:, 0] > 0))
        for job, spec, array in [
            (forecaster, {"kind": "predict", "steps": 50}, "predictions"),
            (
                classifier,
                {"kind": "predict", "data": {"values": samples.tolist()}},
                "probabilities",
            ),
        ]:
            job.save_model(path := tmp_path / f"{job.id}.npz")
            exported.append((path, spec, array, client.run(spec | {"model": job.id}).array(array)))

    with running_service(new_settings("shared")) as second:
        for path, spec, array, expected in exported:
            imported = second.client.import_model(path)
            assert (imported.state, imported.spec.filename) == ("succeeded", path.name)
            there = second.client.run(spec | {"model": imported.id})
            assert_array_equal(there.array(array), expected)
            here = run(spec | {"model": "m"}, models={"m": load_model(path)})
            assert_array_equal(here.arrays[array], expected)
            assert second.http.get(f"/v1/jobs/{imported.id}/model").content == path.read_bytes()
