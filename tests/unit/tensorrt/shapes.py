"""Headers with every class shape that the patch must handle, and a library that reports the called vtable slot."""

import random
import re
import subprocess
from typing import NamedTuple

from ansible_collections.edgelab.boards.plugins.module_utils.resources.tensorrt.compiler import Compiler
from ansible_collections.edgelab.boards.plugins.module_utils.resources.tensorrt.private_copy import (
    ensure_patched_copy,
)

MAKE_METHOD = "public:\n    virtual int make() = 0;\n"
MACROS = (
    b'#define API __attribute__((visibility("default")))\n'
    b"#define OLD(why) __attribute__((deprecated(why)))\n#define NOTHROW noexcept\n"
)


class Shape(NamedTuple):
    """C++ in which the class `@` has `virtual int make()`. `fix` is the expected patch for that class."""

    text: str
    fix: str = "destructor"  # or "pragma", or "none"
    other_classes: tuple = ()  # other classes that warn


SHAPES = {
    "Plain": Shape(f"class @\n{{\n{MAKE_METHOD}}};\n"),
    "OneLine": Shape("struct @ { virtual int make() = 0; };\n"),
    "Exported": Shape(f"class API @ {{\n{MAKE_METHOD}}};\n"),
    "Deprecated": Shape(f'class OLD("use {{ class @ }};") API\n\t@\n{{\n{MAKE_METHOD}}};\n'),
    "Derived": Shape(f"struct Tag@ {{}};\nclass @\n    : public Tag@\n{{\n{MAKE_METHOD}}};\n"),
    "Chained": Shape(
        f"class Top@ {{\n{MAKE_METHOD}}};\nclass @ : public Top@ {{\n}};\n", other_classes=("TopChained",)
    ),
    "FinalChild": Shape(
        f"class @ {{\n{MAKE_METHOD}}};\nstruct Leaf@ final : @ {{ int make() {{ return 0; }} }};\n"
    ),
    "Commented": Shape(
        f"//! \\class @ {{ ~@() }};\n/* class @ {{ */\nclass @ // }};\n{{\n{MAKE_METHOD}"
        "    //! it's no ~@(); a friend \\\n    }; continued\n    /** }; */ };\n"
    ),
    "Braces": Shape(
        f"class @ {{\n{MAKE_METHOD}"
        '    const char* text() { if (1\'000) { return "\\"};"; } return R"x(}")x"; }\n'
        "    char brace() { return '}'; }\n    char quote() { return '\\''; }\n};\n"
    ),
    "Nested": Shape(
        f"class @ {{\n{MAKE_METHOD}    enum class Kind {{ kA }};\n"
        "    struct Data { ~Data() {} friend class @; };\n"
        "    struct Inner { virtual int inner() = 0; };\n};\n",
        other_classes=("Inner",),
    ),
    "Declared": Shape(
        "class @;\nenum class @Kind { kA };\nclass Pal@ { friend class @; };\n"
        f"class @Ext {{ public: virtual ~@Ext() {{}} }};\nclass @ {{\n{MAKE_METHOD}}};\nclass @;\n"
    ),
    "Twins": Shape(
        "namespace other { struct @ { int x; }; } struct @ { virtual int make() = 0; };\n"
        "namespace third { struct @ { virtual int make() = 0; virtual ~@() {} }; }\n"
        "inline int use@() { other::@ plain{1}; return plain.x; }\n"
    ),
    "Versioned": Shape(f"namespace v_1_0\n{{\nclass @\n{{\n{MAKE_METHOD}}};\n}}\nusing @ = v_1_0::@;\n"),
    "Template": Shape(
        f"template <class T>\nclass Of@ {{\n{MAKE_METHOD}}};\nstruct @ : Of@<Of@<int>*> {{}};\n",
        other_classes=("OfTemplate",),
    ),
    "PrivateLast": Shape(f"class @ {{\n{MAKE_METHOD}private:\n    int hidden();\n}};\n"),
    "ProtectedLast": Shape(f"class @ {{\n{MAKE_METHOD}protected:\n    int hidden();\n}};\n"),
    "Conditional": Shape(
        "#if 0\nclass @ { { don't\n#elif defined(ABSENT)\nclass @ : Absent {\n"
        f"#else\nclass @ {{\n#endif\n{MAKE_METHOD}"
        "#ifdef ABSENT\n};\n#else\n#define CLOSE_@ };\n};\n#endif\n"
    ),
    "Latin": Shape(f"/* caf\udce9 \udcff 中文 */ class @ {{\n{MAKE_METHOD}    // \udcfe}}\n}};\n"),
    "HasVirtual": Shape(f"class @ {{\n{MAKE_METHOD}    virtual ~@() {{}}\n}};\n", "none"),
    "HasProtected": Shape(
        f"class @ {{\n{MAKE_METHOD}protected:\n    ~@() noexcept = default;\n}};\n", "none"
    ),
    "HasMacro": Shape(f"class @ {{\n{MAKE_METHOD}protected:\n    virtual ~@() NOTHROW {{}}\n}};\n", "none"),
    "HasPublic": Shape(f"class @ {{\n{MAKE_METHOD}    ~@() = default;\n}};\n", "pragma"),
    "Friendly": Shape(f"class @ {{\n{MAKE_METHOD}    friend class Pal;\n}};\n", "pragma"),
    "FriendlyProtected": Shape(
        f"class @ {{\n{MAKE_METHOD}protected:\n    ~@() {{}}\n    friend class Pal;\n}};\n", "pragma"
    ),
    "Concrete": Shape(
        "struct @ { virtual int make() { return 0; } };\ninline void use@() { @ one; }\n", "pragma"
    ),
    "FromMacro": Shape("#define DEFINE_@ struct @ { virtual int make() = 0; };\nDEFINE_@\n", "pragma"),
}


def generate_header(classes, newline=b"\n", start=b"", end=b"\n"):
    """Return a header with `classes`, each with a subclass whose method `extra` is in the next vtable slot."""
    text = "".join(
        shape.text.replace("@", name)
        + f"struct {name}Sub : {name} {{ virtual int extra() = 0; virtual int last() = 0; }};\n"
        for name, shape in classes.items()
    )
    body = MACROS + b"namespace nvinfer1 {\n" + text.encode("utf-8", "surrogateescape") + b"} // the end"
    return (start + b"#pragma once\n" + body + end).replace(b"\n", newline)


def get_expected_classes(classes):
    names = set()
    for name, shape in classes.items():
        names |= {f"{name}Sub"} if "virtual ~" not in shape.text or shape.fix != "none" else set()
        names |= {name, *shape.other_classes} if shape.fix != "none" else set()
    return sorted(names)


def generate_headers(seed):
    """Return files and their classes for `seed`: random shapes, in random files, with random line endings."""
    rng = random.Random(seed)
    names = rng.sample(sorted(SHAPES), 12)
    files = {
        file: generate_header(
            {name: SHAPES[name] for name in names[index::3]},
            rng.choice([b"\n", b"\r\n"]),
            rng.choice([b"", b"\xef\xbb\xbf", b"\n" * 20, b"/* {\n*/\n"]),
            rng.choice([b"", b"\n"]),
        )
        for index, file in enumerate(["NvInfer.h", "NvInferRuntime.h", "NvOnnxParser.h"])
    }
    return files, {name: SHAPES[name] for name in names}


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text)
    return directory


def read_files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def patch_copy(src, dest, cxx="g++", check_mode=False):
    return ensure_patched_copy(str(src), str(dest), Compiler(str(cxx)), check_mode)


def generate_includes(directory):
    return "".join(f'#include "{path}"\n' for path in sorted(directory.glob("Nv*.h")))


def compile_cxx(cxx, text, *options):
    command = [cxx, "-xc++", "-", "-Wno-deprecated-declarations", *options]
    return subprocess.run(command, input=text, text=True, capture_output=True, errors="replace")


def call_virtual_methods(originals, copy, names, cxx="g++"):
    """Call make() and extra() through `copy` on objects of a library built from `originals`."""
    work_directory = copy.parent
    library = generate_includes(originals) + "".join(
        f"struct {name}Impl : nvinfer1::{name}Sub {{ int make() {{ return 1; }} int extra() {{ return 2; }}\n"
        "int last() { return 3; } virtual int beyond() { return 4; } };\n"
        f"nvinfer1::{name}Sub* new{name}() {{ return new {name}Impl; }}\n"
        for name in names
    )
    caller = generate_includes(copy) + "#include <stdio.h>\n"
    caller += "".join(f"nvinfer1::{name}Sub* new{name}();\n" for name in names)
    calls = "".join(f'printf("%d,%d ", new{name}()->make(), new{name}()->extra());\n' for name in names)
    for text, options in (
        (library, ["-shared", "-fPIC", "-o", work_directory / "lib.so"]),
        (
            f"{caller}int main() {{ {calls} }}",
            ["-xnone", work_directory / "lib.so", "-o", work_directory / "caller"],
        ),
    ):
        result = compile_cxx(cxx, text, *options)
        assert result.returncode == 0, result.stderr
    return subprocess.check_output([work_directory / "caller"], text=True).split()


def strip_insertions(patched):
    """Remove from `patched` what the patch may insert, independently of the code under test."""
    patched = re.sub(rb" protected: ~\w+\(\) = default; ", b"", patched)
    patched = re.sub(rb"(?m)^[ \t]*protected:\r?\n[ \t]*~\w+\(\) = default;\r?\n", b"", patched)
    return re.sub(
        rb"#pragma GCC diagnostic (push|ignored .*\")\r?\n|\r?\n#pragma GCC diagnostic pop\r?\n", b"", patched
    )


def check_patch(directory, files, classes, cxx="g++"):
    """Patch `files`, assert every documented property, and return the result and the copy."""
    src, dest = write_files(directory / "src", files), directory / "dest"
    result = patch_copy(src, dest, cxx)
    copy = read_files(dest)
    assert result["patched"] == get_expected_classes(classes)
    assert read_files(src) == files
    assert {name: strip_insertions(text) for name, text in copy.items()} == files
    for name, text in copy.items():
        assert text.count(b"\r\n") == (text.count(b"\n") if b"\r\n" in files[name] else 0)
    strict_result = compile_cxx(cxx, generate_includes(dest), "-fsyntax-only", "-Werror=non-virtual-dtor")
    assert strict_result.returncode == 0, strict_result.stderr
    assert call_virtual_methods(src, dest, classes, cxx) == ["1,2"] * len(classes)
    return result, copy


def check_every_shape(directory, cxx, newline):
    files = {
        f"NvInfer{name}.h": generate_header({name: shape}, newline, end=b"") for name, shape in SHAPES.items()
    }
    result, copy = check_patch(directory, files, SHAPES, cxx)
    assert result["silenced"] == sorted(f"NvInfer{name}.h" for name in SHAPES if SHAPES[name].fix == "pragma")
    for name, shape in SHAPES.items():
        destructor, file = f"~{name}() = default;".encode(), f"NvInfer{name}.h"
        assert copy[file].count(destructor) - files[file].count(destructor) == (shape.fix == "destructor"), (
            name
        )
