"""Compares leakd's layouts for an interpreter (argv[1]) with its headers, and prints a line for tests/count."""
import os
import subprocess
import sys
import tempfile

ASK = """import sys, sysconfig
print(sys.version.split()[0])
print(sysconfig.get_path("include"))
print(sysconfig.get_config_var("Py_GIL_DISABLED") or "")"""
version, include, free_threaded = subprocess.check_output([sys.argv[1], "-c", ASK], text=True).splitlines()
minor = int(version.split(".")[1])  # 7 stands for 2.7
FRAME = "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject"


def since(*choices):
    """The last of the (first version, value) pairs that applies."""
    return [value for first, value in choices if minor >= first][-1]


# Each offset: its struct, its member, and its member in _Py_DebugOffsets.
OFFSETS = {
    "runtime_interpreters": ("_PyRuntimeState", since((7, None), (8, "interpreters.head")),
                             "runtime_state.interpreters_head"),
    "interpreter_next": ("PyInterpreterState", "next", "interpreter_state.next"),
    "interpreter_threads": ("PyInterpreterState", since((7, "tstate_head"), (11, "threads.head")),
                            "interpreter_state.threads_head"),
    "interpreter_modules": ("PyInterpreterState", since((7, "modules"), (12, "imports.modules")),
                            "interpreter_state.imports_modules"),
    "thread_next": ("PyThreadState", "next", "thread_state.next"),
    "thread_id": ("PyThreadState", "thread_id", "thread_state.thread_id"),
    "thread_frame": ("PyThreadState", since((7, "frame"), (11, "cframe"), (13, "current_frame")),
                     "thread_state.current_frame"),
    "frame_previous": (FRAME, since((7, "f_back"), (11, "previous")), None),
    "frame_code": (FRAME, since((7, "f_code"), (13, "f_executable")), None),
    "frame_instruction": (FRAME, since((7, "f_lasti"), (11, "prev_instr"), (13, "instr_ptr")), None),
    "frame_mark": (FRAME, since((7, None), (11, "is_entry"), (12, "owner")), "interpreter_frame.owner"),
    "code_file": ("PyCodeObject", "co_filename", None),
    "code_name": ("PyCodeObject", "co_name", None),
    "code_qualified_name": ("PyCodeObject", since((7, "co_name"), (11, "co_qualname")), None),
    "code_first_line": ("PyCodeObject", "co_firstlineno", None),
    "code_lines": ("PyCodeObject", since((7, "co_lnotab"), (10, "co_linetable")), None),
    "code_instructions": ("PyCodeObject", since((7, None), (11, "co_code_adaptive")), None),
}
HEAP_OFFSETS = {
    "shared_keys": ("PyHeapTypeObject", since((7, None), (8, "ht_cached_keys"))),
    "values_header": ("PyDictValues", since((7, None), (13, "values"))),
    "frame_locals": (FRAME, since((7, "f_localsplus"), (11, "localsplus"))),
    "frame_top": (FRAME, since((7, "f_stacktop"), (10, "f_stackdepth"), (11, "stacktop"), (14, "stackpointer"))),
    "code_names": ("PyCodeObject", "co_names"),
    "code_local_names": ("PyCodeObject", since((7, "co_varnames"), (11, "co_localsplusnames"))),
    "code_free_names": ("PyCodeObject", since((7, "co_freevars"), (11, None))),
    "function_code": ("PyFunctionObject", "func_code"),
    "function_defaults": ("PyFunctionObject", "func_defaults"),
    "function_keyword_defaults": ("PyFunctionObject", since((7, None), (8, "func_kwdefaults"))),
    "function_closure": ("PyFunctionObject", "func_closure"),
    "exception_traceback": ("PyBaseExceptionObject", since((7, None), (8, "traceback"))),
    "tuple_items": ("PyTupleObject", "ob_item"),
    "set_key": ("setentry", "key"),
}
STRING = since((7, "PyStringObject"), (8, "PyASCIIObject"))
OTHERS = {
    "layout->ascii_data": since((7, "0"), (8, "sizeof(PyASCIIObject)")),
    "layout->compact_data": since((7, "0"), (8, "sizeof(PyCompactUnicodeObject)")),
    "layout->rules.indirect_offset": since((7, "0"), (11, "offsetof(_PyCFrame, current_frame)"), (13, "0")),
    "layout->rules.shim_mark": since((7, "0"), (12, "FRAME_OWNED_BY_CSTACK"), (14, "FRAME_OWNED_BY_INTERPRETER")),
    "SCRIPT_STRING_HASH": "offsetof(%s, %s)" % (STRING, since((7, "ob_shash"), (8, "hash"))),
    "CPYTHON_STRING_STATE": "offsetof(%s, %s)" % (STRING, since((7, "ob_sstate"), (8, "state"))),
    "CPYTHON_BYTES_DATA(layout)": "offsetof(PyBytesObject, ob_sval)",
    "CPYTHON_TYPE_NAME": "offsetof(PyTypeObject, tp_name)",
}
HEADERS = since((7, []), (8, ["pystate"]), (9, ["runtime", "interp"]), (11, ["runtime", "interp", "frame"]),
                (13, ["runtime", "interp", "frame", "dict"]), (14, ["runtime", "interp", "interpframe", "dict"]))


def offset_of(struct, member):
    return "offsetof(%s, %s)" % (struct, member) if member else "0"


def comparisons():
    for name, (struct, member, published) in OFFSETS.items():
        offset = offset_of(struct, member)
        if minor >= 13 and published:
            yield "layout->published.{0} ?: layout->offsets.{0}".format(name), (
                "layout->published.%s ? offsetof(_Py_DebugOffsets, %s) : %s" % (name, published, offset))
        else:
            yield "layout->offsets." + name, offset
    for name, place in HEAP_OFFSETS.items():
        yield "heap->" + name, offset_of(*place)
    yield from OTHERS.items()


def differences(folder):
    lines = ["#define Py_BUILD_CORE", "#include <Python.h>", "#include <frameobject.h>"]
    lines += ["#include <internal/pycore_%s.h>" % header for header in HEADERS]
    lines += ['#include "lang/cpython/cpython.h"', '#include "lang/cpython/heap/layouts.h"', "int main(void) {",
              "const struct cpython_layout *layout = cpython_layout_for(%d);" % minor,
              "const struct heap_layout *heap = heap_layout_for(%d);" % minor,
              'if (!layout || !heap) return !puts("there is no layout");']
    lines += ['if (({0}) != ({1})) puts("{0} is not {1}");'.format(*pair) for pair in comparisons()]
    program = os.path.join(folder, "check")
    subprocess.run(["cc", "-w", "-Isrc", "-Iinclude", "-I" + include, "-o", program,
                    "src/lang/cpython/cpython_layouts.c", "src/lang/cpython/heap/layouts.c", "-xc", "-"],
                   input="\n".join(lines + ["}"]), text=True, check=True)
    return subprocess.check_output([program], text=True).splitlines()


name = "python%s layout" % version
if free_threaded:
    print("skip %s: free-threaded builds have none" % name)
    sys.exit()
with tempfile.TemporaryDirectory() as scratch:
    try:
        found = differences(scratch)
    except subprocess.CalledProcessError as error:
        found = [str(error)]
print("FAIL %s: %s" % (name, "; ".join(found)) if found else "pass " + name)
