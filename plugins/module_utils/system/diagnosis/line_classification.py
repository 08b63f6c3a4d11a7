"""Classifies a line by its syntax alone, regardless of what an error is about."""

import enum
from functools import lru_cache

from .patterns import LazyPattern
from .scan import LINE_CACHE_SIZE


class Category(enum.Enum):
    NOISE = "a command, progress, a probe or quoted source"
    WARNING = "the tool reports only a warning"
    INFO = "ordinary output, which may explain a failure just after it"
    ERROR = "a tool reports the cause"
    STEP_FAILED = "the build tool reports that a step failed, whose output is above"
    STEP_OUTPUT = "the same, with the output below"
    SUMMARY = "something failed, and the reason may be anywhere"


NON_FAILURES = (Category.NOISE, Category.WARNING, Category.INFO)
# Only lines that match one of these are parsed, with their context. Each pattern scans the entire log,
# so there are few, and each starts with a literal, which is fast to search for.
ERROR_PATTERNS = (
    rb"rror(?<!-werror)(?![\w./=-])",
    rb"fa(?:iled(?![\w./-])|tal[:\x1b])",
    rb"\*\*\* ",
    rb"xception[:\x1b]",
    rb"undefined reference",
    rb"e: (?<![a-z]e: )",
    "错误".encode(),
)
KILL_PATTERNS = (rb"kill", rb"signal 9", rb" 137", "杀死".encode())

_MAKE = r"\S*make(?:\[\d+\])?: "
_LINKER = r"(?:\S*[/-])?(?:ld|ld\.\w+|nvlink) ?: "
EXCEPTION = LazyPattern(
    r"(?:[A-Za-z_][\w.]*(?:Error|Exception|NotMet|NotFound|\.error|\.gaierror|\.timeout)|Exception)(?::|$)"
)
COMPILER_ERROR = LazyPattern(r"\S+(?::\d+|\(\d+\)): ?(?:fatal |catastrophic |致命)?(?:error|错误)")
PROGRESS = LazyPattern(
    r"\[ *\d+%\] ", r"\[\d+/\d+\] ", r"(?:Compiling|Linking|Archiving) +\S+ +> ", r"Setting up \S+ \("
)

_NOISE = LazyPattern(
    r"\d* *\|",  # source as gcc 9 and later quote it
    r"\++ ",  # the shell's trace
    r"(?:raise|except|assert|return|print|echo|if|elif|def|class)[ (]",
    r'File ".*", line \d+',
    r"checking |Checking (?:for|whether|if) |configure:\d+: |(?:\./)?conftest\.\w+:",
    r"-- (?!.*(?:[Hh]ash mismatch|hash of|does not match expected))",
    r"(?:In file included )?from \S+:\d+[:,]",
    r"\S+: (?:In |At |在)",
    r"\S+(?::\d+|\(\d+\)): +(?:note|remark|required |in |附注)",
    _MAKE + r".*(?:\(ignored\)|\(已忽略\)|Waiting for unfinished|正在等待|Deleting |正在删除)",
    _MAKE + r"(?:Entering|Leaving) directory",
    r"(?:copying|creating|adding|inflating:|extracting:|byte-compiling|Unpacking|Selecting) ",
    r"(?:cd \S+ && |: && |libtool: \w+: )?(?:\S*ccache )?\S*(?:cc|[gc]\+\+|clang\S*"
    r"|cmake)(?:-[\d.]+)? +-[A-Za-z]",
    # git, when queried for a version number in a source archive
    r"fatal: (?:[Nn]ot a git repository|No names found|No tags can describe|no tag exactly|不是)",
    r"fatal: (?:Not a valid object name|ambiguous argument 'HEAD')",
    r"distcc\[\d+\] ",  # it compiles locally when a helper fails
    r"ERROR: (?:pip's dependency resolver does not|ld\.so: object .* ignored|\S+ \S+ has requirement )",
    r"\S+: all warnings being treated|\S+: some warnings being treated",
    r"Exception ignored ",
)
_WARNING = LazyPattern(
    r"(?i:\bwarn(?:ing)?(?: #[\w-]+)? ?[:\]])",
    r"\wWarning: ",
    r"警告",
    r"^W: ",
    r"\[W(?::|\])",
    r"^CMake (?:\w+ )?Warning",
    r"^DEPRECATION",
    r"\bWARN(?:ING)?\b",
    r"^W\d{4} ",
)
_STEP_FAILED = LazyPattern(_MAKE + r"\*\*\* ?\[")
_STEP_OUTPUT = LazyPattern(r"FAILED: ")
_SUMMARY = LazyPattern(
    r"collect2: (?:error: ld returned|错误: ?ld 返回)",
    r"\S+: error: linker command failed",
    r"ninja: build stopped",
    r"\S+: recipe for target .* failed",
    r"-- Configuring incomplete",
    r"(?:\w+\.)*CalledProcessError",
    r"(?:error|ERROR): (?:subprocess-exited|metadata-generation|legacy-install|failed-wheel"
    r"|[Cc]ommand .*(?:errored|failed|exit))",
    r"(?:ERROR: )?(?:Failed (?:building|to build|cleaning)|Could not build wheels|Exception:$"
    r"|failed to solve)",
    r"Command .* failed with (?:error|exit) (?:code|status)",
    r"(?:distutils|setuptools)\S*\.(?:Compile|Link|DistutilsExec)Error",
    r"RuntimeError: (?:Error compiling objects|Error building extension)",
    r"E: Sub-process ",
    r"dpkg: error processing (?:package|archive) ",
    r"Errors were encountered while processing",
    r"CMake Error.*(?:ExternalProject|FetchContent)\.cmake:\d+ \(message\):$",
    r"\d+ errors? (?:detected|generated)",
)
_ERROR = LazyPattern(
    r"(?:^|[:)\]] ?)(?:fatal |catastrophic |internal compiler |Fatal |Internal )?(?:error|Error"
    r"|ERROR)(?: #?[\w-]*\d)? ?:",
    r"^(?:\w+ )?ERROR\b(?! *[=(,])|^(?:[\w.]+ )?\[ERROR\]|^FATAL\b",
    r"(?:错误|致命错误) ?:",
    r"^(?:fatal|E): ",
    r"^CMake Error",
    r"^(?:nvcc|ptxas|nvlink|fatbinary)\b.* (?:fatal|error) +:",
    rf"^{_MAKE}\*\*\* ",
    rf"^{_LINKER}(?:cannot|final link failed|failed|找不到|.*(?:error adding symbols|file not recognized))",
    r"undefined reference to (?:symbol )?[`']|error adding symbols|error while loading shared libraries",
    r"symbol lookup error",
)


@lru_cache(maxsize=LINE_CACHE_SIZE)
def classify_line(text: str) -> Category:
    if _STEP_OUTPUT.match(text):
        return Category.STEP_OUTPUT
    if _SUMMARY.match(text):
        return Category.SUMMARY
    if PROGRESS.match(text) or _NOISE.match(text):
        return Category.NOISE
    if _STEP_FAILED.match(text):
        return Category.STEP_FAILED
    error = EXCEPTION.match(text) or _ERROR.search(text)
    warning = _WARNING.search(text)
    if warning and (not error or warning.start() < error.start()):
        return Category.WARNING
    return Category.ERROR if error else Category.INFO
