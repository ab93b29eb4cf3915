"""What was released stays: the frozen headers of tests/abi against today's, and a plugin built on them."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT, build_plugin
from weaving import start_with_table

PRESENT = ROOT / "hooks/include"
RELEASED = sorted(folder.parent for folder in (ROOT / "tests/abi").glob("*/weft"))
each_release = pytest.mark.parametrize("released", RELEASED, ids=lambda folder: folder.name)


def member_names(body):
    for declaration in re.sub(r"WEFT_PRINTF\(.*?\)|\[.*?\]", "", body).split(";")[:-1]:
        pointer = re.search(r"\(\*(\w+)\)", declaration)
        yield from [pointer[1]] if pointer else re.findall(r"(\w+)\s*(?:,|$)", declaration)


def struct_assertions(tag, body, marked):
    """The released struct is declared again, under another tag, for the compiler to compare."""
    old, new = f"struct released_{tag}", f"struct {tag}"
    yield f"{old} {{{body}}};"
    names = list(member_names(body))
    may_grow = names[0] == "size" or tag == "weft_descriptor" or marked
    yield f'_Static_assert(sizeof({new}) {">=" if may_grow else "=="} sizeof({old}), "size of {tag}");'
    for name in names:
        types = f"__typeof__((({old} *)0)->{name}), __typeof__((({new} *)0)->{name})"
        yield f'_Static_assert(offsetof({old}, {name}) == offsetof({new}, {name}), "place of {tag}.{name}");'
        yield f'_Static_assert(__builtin_types_compatible_p({types}), "type of {tag}.{name}");'


def enum_assertions(body):
    yield f"enum {{{body.replace('WEFT_', 'RELEASED_')}}};"
    for name in re.findall(r"\bWEFT_(\w+)", body):
        yield f'_Static_assert((int)WEFT_{name} == (int)RELEASED_{name}, "value of WEFT_{name}");'


def breaches(released, present):
    """What the compiler finds changed, other than by appending."""
    headers = sorted((released / "weft").glob("*.h"))
    text = "".join(header.read_text() for header in headers)
    growing = re.findall(r"May grow\. \*/\ntypedef struct (\w+)", text)
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
    lines = [f"#include <weft/{header.name}>" for header in headers]
    for tag, body in re.findall(r"^(?:typedef )?struct (\w+) \{(.*?)^\}", text, re.S | re.M):
        lines += struct_assertions(tag, body, tag in growing)
    for body in re.findall(r"^(?:typedef )?enum \w+ \{(.*?)\}", text, re.S | re.M):
        lines += enum_assertions(body)
    for name, value in re.findall(r"^#define (WEFT_MAGIC|WEFT_ABI_MAJOR|WEFT_NEVER) (\w+)", text, re.M):
        lines.append(f'_Static_assert({name} == {value}, "value of {name}");')
    command = ["cc", "-std=c17", "-fsyntax-only", "-I", present, "-x", "c", "-"]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    return done.stderr if done.returncode else ""


@each_release
def test_the_headers_have_changed_only_by_appending(released):
    assert breaches(released, PRESENT) == ""


@pytest.mark.parametrize(
    "header, old, new, breach",
    [
        ("instance.h", "(weft_task *task);\n};", "(weft_task *task);\nint more;\n};", None),
        (
            "instance.h",
            "bool (*cancelled)",
            "int more; bool (*cancelled)",
            "place of weft_task_api.cancelled",
        ),
        ("instance.h", "uint32_t milliseconds", "uint64_t milliseconds", "type of weft_task_api.sleep"),
        ("instance.h", "WEFT_DEBUG,", "WEFT_DEBUG, WEFT_NOTE,", "value of WEFT_INFO"),
        ("query.h", "} weft_ordering;", "long more; } weft_ordering;", None),
        ("command.h", "} weft_heading;", "long more; } weft_heading;", "size of weft_heading"),
    ],
)
def test_the_comparison_tells_appending_from_changing(tmp_path, header, old, new, breach):
    changed = shutil.copytree(RELEASED[0], tmp_path / "changed") / "weft" / header
    assert old in changed.read_text()
    changed.write_text(changed.read_text().replace(old, new))
    found = breaches(RELEASED[0], tmp_path / "changed")
    assert breach in found if breach else found == ""


@each_release
def test_a_plugin_built_on_the_released_headers_works(new_host, released):
    host = new_host(plugins=[{"name": "released", "suffix": "!"}])
    build_plugin(ROOT / "tests/abi/plugin.c", host.plugin_dir / "released.so", "-I", released)
    start_with_table(host).execute("INSERT INTO ks.t (k, v) VALUES (1, 'né')")
    assert host.rows("SELECT v, byte_length(v) FROM ks.t") == [("né!", 4)]
    assert host.rows("SELECT changes, wrapped FROM weft.released") == [(1, 1)]
