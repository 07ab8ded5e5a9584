"""Per-image work in worker processes: a real Dask cluster on loopback, and joblib's loky."""

import os
import pickle
import shutil
import socket
import sys
import time
from collections import Counter
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.model_selection import StratifiedKFold, cross_val_score

import bovw
from bovw._errors import UnreadableImageError
from bovw._runtime import remote as _remote
from bovw._runtime.threads import map_images, runs_locally, thread_count
from bovw.cli import main
from bovw.images import picture

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    import dask

    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        # On a timer, it drops copies that are idle between calls, which would blur the counts.
        dask.config.set({"distributed.scheduler.active-memory-manager.start": False}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def on(client):
    return joblib.parallel_config(backend="dask", client=client)


@pytest.fixture(params=["dask", "loky"])
def remote(request):
    if request.param == "dask":
        client = request.getfixturevalue("client")
        return lambda: on(client)
    return lambda: joblib.parallel_config(backend="loky", n_jobs=2)


@pytest.fixture
def photos(tiny_root, tmp_path, monkeypatch):
    """Relative paths, from a folder in which no worker was started."""
    shutil.copytree(tiny_root / "train", tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    paths, labels = bovw.load_dataset("photos")
    return [os.path.relpath(path) for path in paths], labels


def small_model():
    return bovw.make_model("dense").set_params(encode__n_words=16, encode__max_descriptors=2000)


def forbid_files(monkeypatch):
    """From now on, the client can read no image file."""

    def open_array(image, *args, real=picture.open_image):
        assert isinstance(image, np.ndarray)
        return real(image, *args)

    monkeypatch.setattr(picture, "open_image", open_array)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code, *capsys.readouterr()


def test_workers_read_the_files_and_give_the_local_results(remote, photos, monkeypatch):
    paths, labels = photos
    expected = bovw.Augmented(small_model()).fit(paths, labels).predict_proba(paths)
    forbid_files(monkeypatch)
    with remote():
        found = bovw.Augmented(small_model()).fit(paths, labels).predict_proba(paths)
    assert_array_equal(found, expected)


def test_arrays_and_pillow_images_give_the_rows_of_their_files(remote, photos):
    paths, _ = photos
    with Image.open(paths[0]) as opened, remote():
        rows = bovw.Pixels().transform([opened, bovw.read_image(paths[1]), Path(paths[2])])
        assert opened.tile  # the client has not decoded it
    assert_array_equal(rows, bovw.Pixels().transform(paths[:3]))


def test_our_errors_arrive_as_they_are(remote, photos):
    paths, _ = photos
    Path(paths[5]).write_bytes(Path(paths[5]).read_bytes()[:200])
    with pytest.raises(UnreadableImageError) as local:
        bovw.Pixels().transform(paths)
    with remote(), pytest.raises(UnreadableImageError) as far:
        bovw.Pixels().transform(paths)
    assert str(far.value) == str(local.value)
    with remote(), pytest.raises(ZeroDivisionError):
        list(map_images(lambda number: 1 / number, [1, 0]))


def test_each_worker_gets_the_model_once_over_several_calls(remote, tmp_path):
    log = tmp_path / "log"

    def arrive():
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return lambda _: (time.sleep(0.002), os.getpid())[1]

    class Model:
        def __reduce__(self):
            return arrive, ()

    with remote():
        used = {pid for _ in range(3) for pid in map_images(Model(), range(200))}
    assert len(used) == 2
    assert Counter(map(int, log.read_text().split())) == dict.fromkeys(used, 1)


def test_the_model_crosses_the_network_once(client):
    weights = np.random.default_rng(0).bytes(2**21)

    def large_arrivals(dask_worker):
        return sum(entry["total"] > 2**20 for entry in dask_worker.transfer_incoming_log)

    def large_tasks(dask_scheduler):
        specs = [task.run_spec for task in dask_scheduler.tasks.values()]
        return sum(len(pickle.dumps(spec)) > 2**20 for spec in specs)

    before = sum(client.run(large_arrivals).values())
    with on(client):
        for _ in range(3):
            results = map_images(lambda i: weights[i], range(600))
            first = next(results)
            assert client.run_on_scheduler(large_tasks) == 1
            assert bytes([first, *results]) == weights[:600]
    # One worker has it from the scheduler, and the other from that worker.
    assert sum(client.run(large_arrivals).values()) - before <= 1


def test_workers_do_not_run_far_ahead_of_the_consumer(remote, tmp_path):
    with remote():
        results = map_images(lambda number: (tmp_path / str(number)).touch(), range(5000))
        next(results)
        time.sleep(0.3)
        assert len(list(tmp_path.iterdir())) <= 2 * 8 * 32
        results.close()


def test_large_arrays_travel_in_small_batches():
    batches = list(_remote._batches(np.zeros((40, 1024, 1024), np.uint8), workers=1))
    assert max(map(len, batches)) < 5 * 2**20
    assert sum(len(pickle.loads(batch)) for batch in batches) == 40


def test_an_outer_search_keeps_each_fit_on_its_worker(client, tiny_root):
    def score(*_):
        return thread_count() if runs_locally() else -1

    paths, labels = bovw.load_dataset(tiny_root / "train")
    with on(client):
        scores = cross_val_score(small_model(), paths, labels, cv=2, scoring=score, n_jobs=2)
    assert scores.tolist() == [1, 1]


def test_a_pipeline_search_stays_here_and_sends_its_images_to_the_workers(
    client, photos, monkeypatch
):
    def scores():
        search = bovw.PipelineSearchCV(
            bovw.make_model("pixels"), grid, StratifiedKFold(2), "neg_log_loss"
        )
        return search.fit(*photos).cv_results_["mean_test_score"]

    def counted(*args, real=bovw.Pixels.fit_transform):
        fits.append(1)
        return real(*args)

    grid, fits = {"classify__n_neighbors": [1, 3]}, []
    expected = scores()
    forbid_files(monkeypatch)
    monkeypatch.setattr(bovw.Pixels, "fit_transform", counted)
    with on(client):
        assert_array_equal(scores(), expected)
    assert len(fits) == 2 + 1


def test_relative_paths_leave_a_workers_own_folder_alone(client, photos):
    def read(path):
        return bovw.read_image(path).shape, Path.cwd()

    with on(client):
        found = set(map_images(read, photos[0]))
    assert found == {((128, 128, 3), home) for home in client.run(Path.cwd).values()}
    assert Path.cwd() not in dict(found).values()


def test_commands_give_the_local_output(client, photos, capsys, monkeypatch):
    def outputs(*where):
        small = ["--preset", "dense", "--set", "n_words=16", "--set", "max_descriptors=2000"]
        assert run(capsys, "train", "photos", "-o", "model", *small, *where)[0] == 0
        return [
            run(capsys, "evaluate", "model", "photos", "--format", "json", *where)[:2],
            run(capsys, "predict", "model", "photos", "empty.png", "--format", "json", *where)[:2],
        ]

    Path("empty.png").touch()
    expected = outputs()
    assert [status for status, _ in expected] == [0, 1]
    forbid_files(monkeypatch)
    assert outputs("--scheduler", client.scheduler.address) == expected


def test_a_scheduler_that_cannot_be_used_gets_one_message(photos, capsys, monkeypatch):
    def message(address):
        status, _, error = run(capsys, "train", "photos", "-o", "model", "--scheduler", address)
        assert (status, error.count("\n")) == (1, 1)
        return error

    monkeypatch.setattr("bovw.cli.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert f"{address}: no Dask scheduler answers" in message(address)
        assert "no Dask scheduler answers" in message(f"wrong://{address}")
        assert "is empty" in message("")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "pip install distributed" in message(address)


def test_a_worker_without_the_package_is_named(client, photos, capsys):
    def hide(dask_worker):
        dask_worker.hidden, sys.modules["bovw"] = sys.modules.get("bovw"), None

    def restore(dask_worker):
        sys.modules["bovw"] = dask_worker.hidden

    worker, _ = client.nthreads()
    client.run(lambda: bovw.__name__)
    client.run(hide, workers=[worker])
    done = run(capsys, "train", "photos", "-o", "model", "--scheduler", client.scheduler.address)
    client.run(restore, workers=[worker])
    assert done[0] == 1
    assert f"bovw is not installed on {worker}" in done[2]


def test_killing_the_worker_that_was_given_the_model_changes_nothing(client, photos):
    class Fatal(bovw.DenseSIFT):
        done = 0

        def describe(self, image):
            self.done += os.getpid() == pid
            if self.done == 12:
                os.kill(pid, 9)
            return super().describe(image)

    (victim, pid), _ = client.run(os.getpid).items()
    images = photos[0] * 4
    encoder = bovw.BagOfWords(Fatal(), n_words=16, max_descriptors=2000).fit(images)
    expected = encoder.transform(images)
    first_there = {"workers": [victim], "allow_other_workers": True}
    with joblib.parallel_config(backend="dask", client=client, **first_there):
        assert_array_equal(encoder.transform(images), expected)
    assert victim not in client.nthreads()
