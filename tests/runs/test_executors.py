import os
import signal
import sys
import time

import pytest

from emenda.errors import InputError
from emenda.runs.executors import executor_for
from emenda.runs.tasks import WorkerLost


def test_each_gpu_has_one_process_that_sees_it_alone(monkeypatch, tmp_path):
    def meet(name):
        (tmp_path / name).touch()
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OPENMM_CPU_THREADS"]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, GPU-5e1f")
    with executor_for(6, gpu=True) as executor:
        seen = set(executor.map(meet, "abcdef", timeout=120))
    assert sorted(each[1:] for each in seen) == [("3", "1"), ("GPU-5e1f", "1")]


def test_a_task_whose_process_dies_is_run_again(tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "done"

    with executor_for(1) as executor:
        assert executor.submit(die_once).result() == "done"


def test_a_task_that_kills_every_process_fails_alone():
    with executor_for(2) as executor:
        deadly, harmless = executor.submit(os._exit, 1), executor.submit(abs, -2)
        assert isinstance(deadly.exception(), WorkerLost)
        assert harmless.result() == executor.submit(abs, -2).result() == 2


def test_the_tasks_of_a_task_stay_in_its_process():
    def nest():
        with executor_for(4) as inner:
            return os.getpid(), inner.submit(os.getpid).result()

    with executor_for(1) as executor:
        outer, inner = executor.submit(nest).result()
    assert outer == inner != os.getpid()


def test_closing_ends_the_work_in_progress():
    with executor_for(1) as executor:
        worker = executor.submit(os.getpid).result()
        futures = [executor.submit(time.sleep, 3600) for _ in range(2)]
    assert all(future.done() for future in futures)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_scheduler_without_dask_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="pip install distributed"), executor_for(1, scheduler="tcp://127.0.0.1:1"):
        pass
