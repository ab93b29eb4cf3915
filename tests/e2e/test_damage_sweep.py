"""Each kind of file of a data directory is removed, emptied, cut and has a bit flipped, after a clean stop
and after a kill. With WEFT_SCALE above 1, the cuts and flips are repeated at random places."""

import json
import os
import random
import shutil

import pytest
from damage import contents, flip, insert, largest, try_to_start, with_tables
from harness import SEED, Host, scaled, weft

pytestmark = pytest.mark.embedded

ROWS_IN_A_BLOCK = 60  # At most; and a commit has fewer.
KINDS = ["FORMAT", "SYNCED", "db/CURRENT", "db/MANIFEST-*", "db/*.log", "rows", "definitions"]
NEEDLESS = ["SCHEMA", "STAMP", "db/IDENTITY", "db/LOCK", "db/LOG", "db/OPTIONS-*"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Each directory and its rows. No file has more than 600 of them."""
    host = Host(tmp_path_factory.mktemp("sweep")).start()
    try:
        with_tables(host, "t")
        insert(host, "t", range(2000, 2100))
        host.execute("TRUNCATE ks.t")
        older = insert(host, "t", range(600))
        host.command("compact", check=True)
        newer = insert(host, "t", range(600, 1200))
        host.kill()
        shutil.copytree(host.folder / "data", host.folder / "killed")
        host.start()
        last = insert(host, "t", range(1200, 1300))
    finally:
        host.stop()
    rows = older | newer
    return {"kill": (host.folder / "killed", rows), "stop": (host.folder / "data", rows | last)}


def file_of(data, kind):
    if kind == "definitions":
        return next(path for path in data.glob("db/*.sst") if b"namedefault" in path.read_bytes())
    return largest(data, "db/*.sst" if kind == "rows" else kind)


def harms(size, rng):
    """Each with its name, and the share of the file's rows that it can touch, if more than a block's."""
    yield "removed", os.unlink, 1
    if not size:
        return
    yield "emptied", lambda path: os.truncate(path, 0), 1
    for turn in range(scaled(1)):
        cut, at = (rng.randrange(size), rng.randrange(size)) if turn else (size // 2, size // 10)
        yield f"cut at {cut}", lambda path, cut=cut: os.truncate(path, cut), 1.05 - cut / size
        yield f"flipped at {at}", lambda path, at=at: flip(path, at, rng.randrange(8)), 0


def read_rows(host):
    """None if that fails."""
    done = host.command("cql", "--json", "-e", "SELECT k, v FROM ks.t")
    return None if done.returncode else {row["k"]: row["v"] for row in json.loads(done.stdout)}


def serves_all(host, rows, harmed=None):
    """False for a clear refusal, which changes no file, or a clear error, which leaves the harmed one as it
    is. Sound files may be compacted before a read meets the damage."""
    data = host.folder / "data"
    before = contents(data)
    if refusal := try_to_start(host):
        assert "nothing was changed" in refusal and "weft salvage" in refusal
        assert contents(data) == before
        return False
    served, status = read_rows(host), host.command("status")
    host.kill()
    if served is None:
        assert status.returncode == 1 and "weft salvage" in status.stdout
        assert harmed.read_bytes() == before[harmed]
    else:
        assert served == rows
    return served is not None


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_damage_to_files_that_hold_no_data_changes_nothing(new_host, made, ending):
    (original, rows), host = made[ending], new_host()
    data = host.folder / "data"
    for _, harm, _ in harms(20, random.Random(SEED)):
        shutil.rmtree(data, ignore_errors=True)
        shutil.copytree(original, data)
        for path in [path for kind in NEEDLESS for path in data.glob(kind)]:
            if path.stat().st_size or harm is os.unlink:
                harm(path)
        assert serves_all(host, rows)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_damage_gives_all_rows_or_a_clear_error_and_salvage_saves_the_rest(new_host, made, ending, kind):
    (original, rows), host = made[ending], new_host()
    data, damaged = host.folder / "data", host.folder / "damaged"
    name = file_of(original, kind).relative_to(original)
    size = (original / name).stat().st_size
    rows_in_file = 600 if kind in ("rows", "db/*.log") and size else 0

    for harm_name, harm, share in harms(size, random.Random(SEED)):
        print(name, harm_name)
        for folder in (data, damaged):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(original, data)
        harm(data / name)
        if serves_all(host, rows, data / name):
            continue

        data.rename(damaged)  # As the host left it, so that anything which that removed would be missed.
        before = contents(damaged)
        salvaged = weft("salvage", damaged, data)
        assert contents(damaged) == before
        saved = read_rows(host.start())
        host.kill()
        assert saved.items() <= rows.items()
        lost = rows.keys() - saved.keys()
        assert len(lost) <= min(rows_in_file, share * rows_in_file + ROWS_IN_A_BLOCK)
        assert f"ks.t: {len(saved)} rows saved" in salvaged.stdout
        assert name.name in salvaged.stdout
        assert salvaged.returncode == 1 or not lost
