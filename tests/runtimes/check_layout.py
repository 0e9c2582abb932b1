"""Compares leakd's layout for this interpreter with its headers, and prints a line for tests/count."""
import os
import subprocess
import sys
import sysconfig
import tempfile

minor = sys.version_info.minor
FRAME = "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject"


def since(*choices):
    """The last of the (first version, value) pairs that applies."""
    return [value for first, value in choices if minor >= first][-1]


# Each offset: its struct, its member, and its member in _Py_DebugOffsets.
OFFSETS = {
    "runtime_interpreters": ("_PyRuntimeState", "interpreters.head", "runtime_state.interpreters_head"),
    "interpreter_next": ("PyInterpreterState", "next", "interpreter_state.next"),
    "interpreter_threads": ("PyInterpreterState", since((8, "tstate_head"), (11, "threads.head")),
                            "interpreter_state.threads_head"),
    "interpreter_modules": ("PyInterpreterState", since((8, "modules"), (12, "imports.modules")),
                            "interpreter_state.imports_modules"),
    "thread_next": ("PyThreadState", "next", "thread_state.next"),
    "thread_id": ("PyThreadState", "thread_id", "thread_state.thread_id"),
    "thread_frame": ("PyThreadState", since((8, "frame"), (11, "cframe"), (13, "current_frame")),
                     "thread_state.current_frame"),
    "frame_previous": (FRAME, since((8, "f_back"), (11, "previous")), None),
    "frame_code": (FRAME, since((8, "f_code"), (13, "f_executable")), None),
    "frame_instruction": (FRAME, since((8, "f_lasti"), (11, "prev_instr"), (13, "instr_ptr")), None),
    "frame_mark": (FRAME, since((8, None), (11, "is_entry"), (12, "owner")), "interpreter_frame.owner"),
    "code_file": ("PyCodeObject", "co_filename", None),
    "code_name": ("PyCodeObject", "co_name", None),
    "code_qualified_name": ("PyCodeObject", since((8, "co_name"), (11, "co_qualname")), None),
    "code_first_line": ("PyCodeObject", "co_firstlineno", None),
    "code_lines": ("PyCodeObject", since((8, "co_lnotab"), (10, "co_linetable")), None),
    "code_instructions": ("PyCodeObject", since((8, None), (11, "co_code_adaptive")), None),
}
OTHERS = {
    "layout->ascii_data": "sizeof(PyASCIIObject)",
    "layout->compact_data": "sizeof(PyCompactUnicodeObject)",
    "layout->rules.indirect_offset": since((8, "0"), (11, "offsetof(_PyCFrame, current_frame)"), (13, "0")),
    "layout->rules.shim_mark": since((8, "0"), (12, "FRAME_OWNED_BY_CSTACK"), (14, "FRAME_OWNED_BY_INTERPRETER")),
    "SCRIPT_STRING_HASH": "offsetof(PyASCIIObject, hash)",
    "CPYTHON_STRING_STATE": "offsetof(PyASCIIObject, state)",
    "CPYTHON_BYTES_DATA(layout)": "offsetof(PyBytesObject, ob_sval)",
    "CPYTHON_TYPE_NAME": "offsetof(PyTypeObject, tp_name)",
}
HEADERS = since((8, ["pystate"]), (9, ["runtime", "interp"]), (11, ["runtime", "interp", "frame"]),
                (14, ["runtime", "interp", "interpframe"]))


def comparisons():
    for name, (struct, member, published) in OFFSETS.items():
        offset = "offsetof(%s, %s)" % (struct, member) if member else "0"
        if minor >= 13 and published:
            yield "layout->published.{0} ?: layout->offsets.{0}".format(name), (
                "layout->published.%s ? offsetof(_Py_DebugOffsets, %s) : %s" % (name, published, offset))
        else:
            yield "layout->offsets." + name, offset
    yield from OTHERS.items()


def differences(folder):
    lines = ["#define Py_BUILD_CORE", "#include <Python.h>", "#include <frameobject.h>"]
    lines += ["#include <internal/pycore_%s.h>" % header for header in HEADERS]
    lines += ['#include "cpython.h"', "int main(void) {",
              "const struct cpython_layout *layout = cpython_layout_for(%d);" % minor,
              'if (!layout) return !puts("there is no layout");']
    lines += ['if (({0}) != ({1})) puts("{0} is not {1}");'.format(*pair) for pair in comparisons()]
    program = os.path.join(folder, "check")
    subprocess.run(["cc", "-w", "-Isrc", "-Iinclude", "-I" + sysconfig.get_path("include"), "-o", program,
                    "src/lang/cpython/cpython_layouts.c", "-xc", "-"], input="\n".join(lines + ["}"]), text=True, check=True)
    return subprocess.check_output([program], text=True).splitlines()


name = "python%s layout" % sys.version.split()[0]
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    print("skip %s: free-threaded builds have none" % name)
    sys.exit()
with tempfile.TemporaryDirectory() as scratch:
    try:
        found = differences(scratch)
    except subprocess.CalledProcessError as error:
        found = [str(error)]
print("FAIL %s: %s" % (name, "; ".join(found)) if found else "pass " + name)
