"""Threads, progress, Ctrl-C, and what repeated calls keep and release."""

import ctypes
import multiprocessing
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import turbid

ENDLESS = 1e15


class Enough(Exception):
    pass


def test_progress_runs_on_the_callers_thread_and_can_stop_the_run(cfg):
    seen = []

    def progress(done, total):
        assert (threading.current_thread(), total) == (threading.main_thread(), ENDLESS)
        seen.append(done)
        if len(set(seen)) == 3:
            raise Enough

    with pytest.raises(Enough):
        turbid.run(cfg, nphoton=ENDLESS, progress=progress)
    assert seen == sorted(seen)


def test_ctrl_c_stops_the_run_and_leaves_nothing_behind(cfg, tmp_path):
    expected, threads = turbid.run(cfg)["flux"], threading.active_count()
    # The timer's thread can only fire if the run has released the GIL.
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            turbid.run(cfg, nphoton=ENDLESS, save=True)
    finally:
        signal.signal(signal.SIGINT, before)
    timer.join()
    assert threading.active_count() == threads
    assert list(tmp_path.iterdir()) == []
    assert_array_equal(turbid.run(cfg)["flux"], expected)


def test_runs_overlap_on_threads_without_disturbing_each_other(cfg):
    seeds = range(1, 5)
    alone = [turbid.run(cfg, seed=seed)["flux"] for seed in seeds]

    def run_others_meanwhile(*_):
        with ThreadPoolExecutor(2) as pool:
            together = pool.map(lambda seed: turbid.run(cfg, seed=seed)["flux"], seeds)
        assert_array_equal(list(together), alone)
        raise Enough

    with pytest.raises(Enough):
        turbid.run(cfg, nphoton=ENDLESS, progress=run_others_meanwhile)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_can_run(cfg):
    expected = turbid.run(cfg, threads=2)["flux"]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(turbid.run, [cfg]).get(60)["flux"], expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["opencl", "cuda", "hip"])
def test_moving_the_source_or_changing_media_compiles_nothing(cfg, need_runtime, name, monkeypatch):
    """Whatever is compiled goes into the cache, which is emptied after the first call."""
    cache = Path("cache").resolve()
    monkeypatch.setenv("TURBID_CACHE_DIR", str(cache))
    turbid.run(cfg, runtime=need_runtime(name))
    assert any(cache.iterdir())
    shutil.rmtree(cache)
    media = [[0, 0, 1, 1], [0.01, 1, 0.9, 1.4], [0.3, 7, 0.5, 1.4]]
    turbid.run(cfg, runtime=name, srcpos=[5, 5, 2], prop=media, seed=7, nphoton=3000)
    assert list(cache.glob("*")) == []


def test_repeated_calls_leak_nothing(cfg):
    class Heap(ctypes.Structure):
        _fields_ = [
            (name, ctypes.c_size_t)
            for name in ["a", "b", "c", "d", "mapped", "e", "f", "used", "g", "h"]
        ]

    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("needs glibc 2.33")
    mallinfo.restype = Heap

    def bytes_in_use_after(calls):
        for _ in range(calls):
            turbid.run(cfg, nphoton=50)
            with pytest.raises(turbid.InputError):
                turbid.run(cfg, nphoton=0)
        heap = mallinfo()
        return heap.used + heap.mapped

    settled = bytes_in_use_after(50)
    # Losing as little as the text of the summary would cost over 1000 bytes a call.
    assert bytes_in_use_after(200) - settled < 200 * 250


def test_a_progress_that_cannot_be_called_is_refused(cfg):
    with pytest.raises(turbid.InputError, match="progress is True"):
        turbid.run(cfg, progress=True)


def test_a_stopped_call_resumes_to_the_bits_of_one_run(cfg, tmp_path):
    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    saving = {"session": str(tmp_path / "long"), "checkpoint": 600, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        turbid.run(cfg, nphoton=1e12, progress=stop, **saving)
    with pytest.warns(turbid.TurbidWarning, match="only a part"):
        photons = turbid.load(tmp_path / "long.checkpoint").attrs["photons"] + 100
    resumed = turbid.run(cfg, nphoton=photons, **saving)
    assert np.array_equal(resumed["flux"], turbid.run(cfg, nphoton=photons)["flux"])


@pytest.mark.parametrize("gpuid", [1.0, [1], np.array([[1.0]])])
def test_gpuid_may_be_a_float_or_a_list(cfg, gpuid):
    assert np.array_equal(turbid.run(cfg, gpuid=gpuid)["flux"], turbid.run(cfg, gpuid=1)["flux"])


def test_reweight_says_what_it_takes(cfg):
    with pytest.raises(turbid.InputError, match="load"):
        turbid.reweight(turbid.run(cfg), [0.1])
