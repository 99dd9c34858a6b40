import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kraise_lab import cache


@pytest.fixture(autouse=True)
def folder(tmp_path):
    before = cache.folder()
    cache.configure(tmp_path / "cache")
    yield tmp_path / "cache"
    cache.configure(before, cache.DEFAULT_MAX_BYTES)


def test_what_is_made_once_is_found_again():
    assert cache.fetch(cache.key("a"), lambda: b"made") == b"made"
    assert cache.fetch(cache.key("a"), lambda: pytest.fail("made twice")) == b"made"


def test_keys_tell_apart_what_only_looks_alike():
    parts = [("ab", "c"), ("a", "bc"), (1,), ("1",), (b"1",), (1.0,), (True,), (None,), ((1,),), ((), 1)]
    assert len({cache.key(*each) for each in parts}) == len(parts)


def test_an_object_with_no_stable_name_cannot_be_in_a_key():
    with pytest.raises(TypeError):
        cache.key(object())


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-1],
        lambda data: data[:10],
        lambda data: b"",
        lambda data: data[:-1] + b"?",
        lambda data: data.replace(b"cache 1", b"cache 2"),
    ],
    ids=["truncated", "half a header", "empty", "changed", "another version"],
)
def test_a_damaged_entry_is_made_again(folder, damage):
    cache.store(cache.key("a"), b"first")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.fetch(cache.key("a"), lambda: b"again") == b"again"
    assert cache.load(cache.key("a")) == b"again"


def test_an_entry_under_another_key_is_not_served(folder):
    cache.store(cache.key("a"), b"for a")
    (folder / f"{cache.key('a')}.entry").rename(folder / f"{cache.key('b')}.entry")
    assert cache.load(cache.key("b")) is None


def test_writers_at_once_leave_a_whole_entry(folder):
    versions = [bytes([n]) * 200_000 for n in range(4)]

    def write_and_read(data):
        cache.store(cache.key("a"), data)
        return cache.load(cache.key("a"))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, versions * 10)) <= set(versions)
    assert len(list(folder.iterdir())) == 1


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def full(descriptor, mode):
        os.close(descriptor)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fdopen", full)
    assert cache.fetch(cache.key("a"), lambda: b"made") == b"made"
    assert list(folder.iterdir()) == []


def test_a_folder_that_cannot_be_made_costs_only_the_work(tmp_path):
    (tmp_path / "file").touch()
    cache.configure(tmp_path / "file" / "cache")
    assert cache.fetch(cache.key("a"), lambda: b"made") == b"made"
    assert cache.usage() == (0, 0)


def test_a_read_only_folder_is_still_read(monkeypatch):
    cache.store(cache.key("old"), b"old")

    def refuse(*_, **__):
        raise PermissionError(errno.EROFS, "Read-only file system")

    for function in ("open", "utime", "unlink"):  # Permissions would not stop root.
        monkeypatch.setattr(os, function, refuse)
    assert cache.fetch(cache.key("new"), lambda: b"new") == b"new"
    assert cache.load(cache.key("old")) == b"old"
    assert cache.usage()[0] == 1


def test_the_least_recently_used_entry_goes_first(folder):
    cache.configure(max_bytes=3500)
    for age, name in ((300, "a"), (200, "b"), (100, "c")):
        cache.store(cache.key(name), bytes(1000))
        os.utime(folder / f"{cache.key(name)}.entry", (time.time() - age,) * 2)
    cache.load(cache.key("a"))
    cache.store(cache.key("d"), bytes(1000))
    assert [name for name in "abcd" if cache.load(cache.key(name))] == ["a", "c", "d"]
    assert cache.usage()[1] <= 3500


def test_clearing_spares_other_files(folder):
    cache.store(cache.key("a"), b"made")
    (folder / "notes.txt").write_text("mine")
    cache.clear()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_a_table_in_memory_forgets_its_oldest():
    table = cache.Recent(2)
    for name in "abc":
        table[name] = name
    assert [table.get(name) for name in "abc"] == [None, "b", "c"]


def test_small_entries_are_bounded_in_number(monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 3)
    for number in range(5):
        cache.store(cache.key(number), b"small")
    assert cache.usage()[0] == 3
