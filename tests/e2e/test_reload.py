"""Loading and swapping .so files under a running host: each way in which dlopen can go wrong."""

import itertools
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from harness import WEFT, scaled, weft
from weaving import (
    built,
    host_row,
    install,
    needs_shipped_so,
    plugin_row,
    probe,
    probed,
    stamp,
    start_with_table,
)

# A sanitized host keeps every plugin mapped, so that a leak's stack has names.
SANITIZED = b"__asan_init" in WEFT.read_bytes()


def mapped(host):
    return set(re.findall(r"/.*\.so\b.*", Path(f"/proc/{host.process.pid}/maps").read_text()))


def copies(host):
    return {path for path in mapped(host) if "weft-plugins-" in path}


def test_reloads_under_load_lose_no_write_and_run_the_new_code(new_host):
    host = probed(new_host)
    insert = host.session.prepare("INSERT INTO ks.t (k, v, stamp) VALUES (?, 'plain', '')")
    keys, written, failures, done = itertools.count(1), [], [], threading.Event()

    def write():
        while not done.is_set():
            key = next(keys)
            try:
                host.execute(insert, [key])
                written.append(key)
            except Exception as failure:
                failures.append(failure)

    descriptors = Path(f"/proc/{host.process.pid}/fd")
    open_before = len(list(descriptors.iterdir()))
    writers = [threading.Thread(target=write) for _ in range(3)]
    for writer in writers:
        writer.start()
    try:
        for _, version in zip(range(scaled(200)), itertools.cycle("ba")):
            subprocess.run(["cp", probe(version), host.plugin_dir / "probe.so"], check=True)
            assert "reloaded: restarted probe (new file)" in host.sighup()
            assert stamp(host) == version
    finally:
        done.set()
        for writer in writers:
            writer.join()

    stored = dict(host.rows("SELECT k, stamp FROM ks.t"))
    assert not failures
    assert set(stored) == {0, *written}
    assert {stored[key] for key in written} == {"a", "b"}
    assert SANITIZED or len(copies(host)) == 1
    assert len(list(descriptors.iterdir())) < open_before + 20


def test_the_users_file_is_never_mapped_and_its_copy_stays_on_disk(new_host):
    host = probed(new_host)
    (copy,) = copies(host)
    assert Path(copy).read_bytes() == probe().read_bytes()
    assert not any(str(host.plugin_dir) in path for path in mapped(host))

    install(host, probe("b"))
    assert stamp(host) == "a"
    host.reload()
    assert stamp(host) == "b"
    assert SANITIZED or not Path(copy).exists()
    host.stop()
    assert SANITIZED or not Path(copy).parent.exists()


@pytest.mark.skipif(not SANITIZED, reason="needs LeakSanitizer")
def test_a_leak_in_an_unloaded_plugin_has_a_name(new_host):
    host = new_host(plugins=[{"name": "probe"}])
    install(host, probe("a", "-g", "-DLEAKS"))
    host.start().reload(plugins=[])
    with pytest.raises(AssertionError, match=r"in destroy .*probe\.c"):
        host.stop()


@pytest.mark.parametrize("put", [os.link, os.symlink, shutil.copyfile])
def test_a_new_file_under_the_old_name_runs(new_host, tmp_path, put):
    host = probed(new_host)
    (host.plugin_dir / "probe.so").unlink()
    put(shutil.copyfile(probe("b"), tmp_path / "b.so"), host.plugin_dir / "probe.so")
    host.reload()
    assert stamp(host) == "b"


def test_the_next_host_removes_the_copies_of_one_that_was_killed(new_host):
    killed, alive = probed(new_host), new_host("other", plugins=[{"name": "probe"}])
    install(alive, probe())
    (left,), (in_use,) = copies(killed), copies(alive.start())
    killed.kill()
    killed.start()
    assert not Path(left).parent.exists()
    assert Path(in_use).exists()


def test_bad_files_leave_the_old_generation_serving(new_host):
    host = probed(new_host)
    whole = probe("b").read_bytes()
    cuts = [0, 3, 40, *range(100, len(whole), len(whole) // 6), len(whole) - 1]
    bad = [(whole[:cut], "cut short") for cut in cuts]
    bad += [
        (whole[:cut].ljust(len(whole), b"\0"), "cut short") for cut in cuts[3:-1] if cut < len(whole) - 64
    ]
    bad += [
        (whole[:1024] + bytes(len(whole) - 4096) + whole[-3072:], ""),
        (b"#!/bin/sh\n", "not a shared library"),
        (built("plain_library").read_bytes(), "is not a plugin"),
        (probe("b", "-DCLAIMS_MAJOR=2", "-DCLAIMS_MINOR=0").read_bytes(), "ABI 2.0 and this host has ABI 1."),
        (
            probe("b", "-DCLAIMS_MAJOR=1", "-DCLAIMS_MINOR=99").read_bytes(),
            "ABI 1.99 and this host has ABI 1.",
        ),
        (probe("b", "-DCALLS=nowhere").read_bytes(), "undefined symbol: nowhere"),
        (probe("b", "-DCONSTRUCTOR=abort()").read_bytes(), "a trial load crashed"),
        (probe("b", "-DCONSTRUCTOR=_exit(0)").read_bytes(), "ended its process"),
    ]
    for contents, reason in bad:
        (host.plugin_dir / "probe.so").write_bytes(contents)
        line = host.sighup()
        assert re.search(r"reload refused: \S*weft.yaml:\d+:\d+: .*probe.so", line) and reason in line
        assert stamp(host) == "a"
    assert host.command("status").returncode == 1

    install(host, probe("b"))
    host.reload()
    assert stamp(host) == "b"
    assert host.command("status").returncode == 0


def test_broken_yaml_leaves_the_old_generation_serving(new_host):
    host = probed(new_host)
    first = host_row(host)
    assert not first.config_differs
    host.config.write_text(host.config.read_text() + "plugins: [\n")
    assert host_row(host).config_differs
    done = host.command("reload")
    assert done.returncode == 1 and "reload refused" in done.stderr and "weft.yaml:" in done.stderr
    assert stamp(host) == "a"
    row = host_row(host)
    assert (row.generation, row.reloads, row.reloads_refused) == (first.generation, 0, 1)
    assert row.last_reload.startswith("reload refused") and row.problem

    host.reload(plugins=[])
    row = host_row(host)
    assert (row.last_reload, row.config_differs, row.problem) == (
        f"reloaded: removed probe (generation {first.generation + 1})",
        False,
        None,
    )


@pytest.mark.embedded
def test_a_setting_that_needs_a_restart_is_refused_by_name(new_host):
    host = probed(new_host)
    line = host.configure(listen="127.0.0.1:1", storage={"path": "other"}, plugins=[]).sighup()
    assert (
        "weft.yaml:1:9: listen cannot change" in line and "weft.yaml:3:9: storage.path cannot change" in line
    )
    assert stamp(host) == "a"


def test_two_plugins_with_the_same_symbols_keep_their_own(new_host):
    host = probed(new_host)
    install(host, probe("b"), "other")
    host.reload(plugins=[{"name": "probe"}, {"name": "other"}])
    assert stamp(host) == "ab"


def test_a_resident_plugin_may_leave_a_thread_key_destructor(new_host):
    host = new_host(plugins=[{"name": "probe"}])
    install(host, probe("a", "-DLEAVES_A_DESTRUCTOR", "-DFLAGS=WEFT_PLUGIN_RESIDENT"))
    assert stamp(start_with_table(host)) == "a"
    host.reload(plugins=[])
    assert len(copies(host)) == 1
    host.stop()  # The workers end, and run the destructor.


def test_a_plugins_libraries_outlive_it_and_origin_finds_none(new_host):
    host = probed(new_host)
    helper = shutil.copyfile(built("plain_library"), host.plugin_dir / "libhelper.so")
    linked = ["-DCALLS=counted", "-Wl,--no-as-needed", f"-L{helper.parent}", "-lhelper"]
    install(host, probe("a", *linked, "-Wl,-rpath,$ORIGIN"))
    assert "libhelper.so: cannot open shared object file" in host.sighup()

    install(host, probe("a", *linked, f"-Wl,-rpath,{helper.parent}"))
    host.reload()
    assert stamp(host) == "1"
    host.reload(plugins=[])
    host.reload(plugins=[{"name": "probe"}])
    assert stamp(host) == "2"


def test_coverage_counts_add_up_over_unloads(new_host):
    covered = probe("a", "--coverage")
    host = new_host(plugins=[{"name": "probe"}])
    install(host, covered)
    start_with_table(host).reload(plugins=[])
    host.reload(plugins=[{"name": "probe"}])
    host.stop()
    (counts,) = covered.parent.glob("*.gcda")
    report = subprocess.run(["gcov", "--stdout", counts], capture_output=True, text=True, check=True).stdout
    assert re.search(r'^ +2: +\d+: +event\(self, "start"\)', report, re.M)


def test_what_everyone_can_write_is_refused(new_host):
    host = probed(new_host)
    for place, safe in ((host.plugin_dir / "probe.so", 0o644), (host.plugin_dir, 0o755)):
        place.chmod(safe | 0o002)
        assert f"everyone can write to {place}, " in host.sighup()
        place.chmod(safe)
    assert "reloaded" in host.sighup()


def test_a_file_that_the_yaml_does_not_name_is_listed_and_never_run(new_host, tmp_path):
    host = probed(new_host, {}, {"as": "off", "enabled": False, "nonsense": "${NOT_SET}"})
    install(host, probe("b", f'-DCONSTRUCTOR=(void)!symlink("x", "{tmp_path}/ran")'), "stranger")
    assert "no plugin changed" in host.sighup()
    states = [plugin_row(host, name).state for name in ("probe", "off", "stranger", "trace")]
    assert states == ["running", "disabled", "available", "available"]
    assert not (tmp_path / "ran").is_symlink()


def test_the_plugin_folder_comes_before_the_shipped_plugins(new_host):
    host = new_host(plugins=[{"name": "example"}])
    assert stamp(start_with_table(host)) == ""
    install(host, probe(), "example")
    host.reload()
    assert stamp(host) == "a"


@needs_shipped_so
def test_without_index_so_the_same_binary_is_a_plain_store(new_host, tmp_path):
    host = new_host(plugins=[{"name": "index"}])
    host.binary = shutil.copy(WEFT, tmp_path / "weft")
    done = subprocess.run([host.binary, "check", "-c", host.config], capture_output=True, text=True)
    assert done.returncode == 1 and 'no plugin "index"' in done.stderr
    assert weft("check", "-c", host.config).returncode == 0

    start_with_table(host.configure(plugins=None))
    host.execute("INSERT INTO ks.t (k, v) VALUES (1, 'kept')")
    assert host.rows("SELECT k FROM ks.t WHERE v = 'kept' ALLOW FILTERING") == [(1,)]
    assert host.rows("SELECT name FROM weft.plugins") == []
