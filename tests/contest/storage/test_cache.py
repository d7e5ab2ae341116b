"""The cache gives back exactly what was stored, or nothing, whatever other threads are doing."""

import gc
from threading import Thread, current_thread

import numpy as np
import pytest
from scipy.sparse import csr_array

from algos.data.arrays import array_digest, flatten
from contest.storage.cache import Cache

ARRAYS = {
    "by column": np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)),
    "every/other": np.arange(10)[::2],
    "flags": np.array([True, False]),
    "text": np.array("żółw"),
    "none": np.empty((0, 4)),
    "sparse": csr_array(np.eye(3)),
}


@pytest.fixture
def cache(tmp_path):
    cache = Cache(tmp_path)
    cache.store("slot", "key", ARRAYS)
    return cache


def test_an_entry_keeps_its_values_types_and_layout(cache):
    loaded = cache.load("slot", "key")
    assert array_digest(loaded) == array_digest(ARRAYS)
    assert np.isfortran(loaded["by column"])
    assert all(values.flags.writeable for values in flatten(loaded).values())


def test_a_new_key_replaces_the_slots_entry(cache):
    cache.store("slot", "other", ARRAYS)
    assert cache.load("slot", "key") is None
    assert len(list((cache.folder / "slot").iterdir())) == 1


def test_no_damaged_byte_changes_what_is_read(cache):
    (path,) = (cache.folder / "slot").iterdir()
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for place, flipped in enumerate(random.integers(1, 256, len(whole))):
        changed = whole[:place] + bytes([whole[place] ^ flipped]) + whole[place + 1 :]
        for damaged in (changed, whole[:place]):
            path.write_bytes(damaged)
            loaded = cache.load("slot", "key")
            assert loaded is None or array_digest(loaded) == array_digest(ARRAYS)


def test_a_read_survives_another_threads_read_at_any_garbage_collection(cache):
    """A collection can hand over to another thread in the middle of the interpreter's own work."""
    entries, thresholds, main = [], gc.get_threshold(), current_thread()

    def read():
        entries.append(cache.load("slot", "key"))

    def hand_over(phase, _):
        if phase == "start" and current_thread() is main:
            (other := Thread(target=read)).start()
            other.join(timeout=1)

    read()
    gc.callbacks.append(hand_over)
    gc.set_threshold(1)
    try:
        read()
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(hand_over)
    assert len(entries) > 2
    assert {array_digest(entry) for entry in entries} == {array_digest(ARRAYS)}
