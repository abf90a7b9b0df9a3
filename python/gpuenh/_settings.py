"""Turns keywords and Python's values into the text that the library reads."""

import numbers
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._errors import CREATE, NO_INPUT, SETTING, USAGE, Error, hint
from ._reference import ENGINE_KEYS, JOB_KEYS

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_KEYWORDS = ("pipeline", "preset", "nodata", "config", "kernels")
_is_section = re.compile(r"[\w-]+(:[\w-]+)?", re.ASCII).fullmatch
_is_key = re.compile(r"\w+", re.ASCII).fullmatch
_LARGEST_JOB_FILE = 1 << 20


class Band(NamedTuple):
    """What an array declares of a band, as a file would."""

    name: str | None = None
    nodata: float | None = None
    scale: float = 1
    offset: float = 0


@dataclass(frozen=True)
class Settings:
    """All that a call says of its job. It means the same in any process."""

    files: tuple[tuple[bytes, bytes], ...] = ()  # name and content, from the lowest layer up
    keys: tuple[tuple[bytes, bytes], ...] = ()  # such as (b"wallis.window", b'"31"')
    kernels: tuple[bytes, ...] = ()
    bands: tuple[Band, ...] = ()


def encode_path(path: Path, name: str) -> bytes:
    try:
        encoded = os.fsencode(path)
    except (TypeError, UnicodeError):
        raise Error(f"{name} must be a path, not {_shown(path)}", USAGE) from None
    if b"\0" in encoded:
        raise Error(f"{name} holds a null character; remove it", USAGE)
    return encoded


def _shown(value: object) -> str:
    return repr(value)[:60] if isinstance(value, str | int | float) else type(value).__name__


def _quote(text: bytes) -> bytes:
    return b'"' + text.replace(b'"', b'""') + b'"'


def _plain(value: Any) -> Any:
    """NumPy's scalars and arrays, and tensors, as Python's numbers and lists."""
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _word(name: str, value: Any) -> bytes:
    if isinstance(value, bool):
        return b"yes" if value else b"no"
    if isinstance(value, str | bytes | os.PathLike):
        word = encode_path(value, name)
        if b"\n" in word or b"\r" in word:
            raise Error(f"{name} has a line break; give it on one line", SETTING)
        return word
    if isinstance(value, int):
        return b"%d" % value
    if isinstance(value, float | numbers.Real):
        return repr(float(value)).encode()
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, type | numpy.dtype):
        return str(numpy.dtype(value).name).encode()
    raise Error(f"{name} takes text, a number or a list, not {_shown(value)}", SETTING)


def _row(name: str, value: Any) -> bytes:
    value = _plain(value)
    if _is_list(value):
        return b" ".join(_word(name, _plain(item)) for item in value)
    return _word(name, value)


def _value(name: str, value: Any, row_length: int = 1) -> bytes:
    """In quotes, so that no character of it is taken for a comment or is trimmed."""
    if isinstance(value, str | int | float):
        return _quote(_word(name, value))
    value = _plain(value)
    if name == "input.files":
        # The last comma tells one quoted name from a quoted list.
        names = value if _is_list(value) else [value]
        return _quote(b"".join(_quote(_word(name, item)) + b"," for item in names))
    if not _is_list(value):
        return _quote(_word(name, value))
    if name == "job.pipeline" and not value:
        return b"none"
    one_row = len(value) == row_length and not any(_is_list(_plain(item)) for item in value)
    return _quote((b" " if one_row else b", ").join(_row(name, item) for item in value))


def _refuse_keyword(keyword: str, value: object, own: Iterable[str]) -> Error:
    homes = [section for section, keys in JOB_KEYS.items() if keyword in keys]
    if keyword == "engine" or keyword in ENGINE_KEYS:
        problem = f"{keyword}= is for the whole engine; use gpuenh.Engine(devices=..., ...)"
    elif keyword.partition(":")[0] in JOB_KEYS and _is_section(keyword):
        problem = f"{keyword}= takes a dict of its keys, not {_shown(value)}"
    elif homes:
        forms = " or ".join(f'{home}={{"{keyword}": ...}}' for home in homes)
        problem = f"there is no keyword '{keyword}'; write {forms}"
    else:
        problem = f"there is no keyword {keyword!r}; {hint(keyword, (*_KEYWORDS, *own, *JOB_KEYS))}"
    return Error(problem, SETTING)


def _read_job_file(path: Path) -> tuple[bytes, bytes]:
    name = encode_path(path, "config")
    try:
        with open(name, "rb") as file:
            return name, file.read(_LARGEST_JOB_FILE + 1)  # the library refuses more
    except OSError as error:
        message = f"{os.fsdecode(name)}: cannot open these settings: {error.strerror}"
        raise Error(message, NO_INPUT) from error


def gather(
    pipeline: str | Sequence[str] | None,
    preset: str | None,
    nodata: object,
    config: Path | None,
    kernels: Path | Iterable[Path],
    sections: Mapping[str, Any],
    own_keywords: Iterable[str] = (),
) -> Settings:
    """`own_keywords` are the caller's others, for the hint on a mistyped one."""
    given = [("job", "preset", preset), ("job", "pipeline", pipeline), ("input", "nodata", nodata)]
    for section, values in sections.items():
        if values is None and section in JOB_KEYS:
            continue
        if not isinstance(values, Mapping) or not _is_section(section) or section == "engine":
            raise _refuse_keyword(section, values, own_keywords)
        for key, value in values.items():
            if not isinstance(key, str) or not _is_key(key):
                raise Error(f"[{section}] has no key {key!r}; see help(gpuenh.enhance)", SETTING)
            given.append((section.lower(), key.lower(), value))

    keys: dict[bytes, bytes] = {}
    for section, key, value in given:
        if value is not None:
            name = f"{section}.{key}"
            if name.encode() in keys:
                raise Error(f"{name} is given twice; keep one of them", SETTING)
            row = JOB_KEYS.get(section.partition(":")[0], {}).get(key)
            keys[name.encode()] = _value(name, value, row["row"] if row else 1)

    if isinstance(kernels, str | bytes) or not isinstance(kernels, Iterable):
        kernels = () if kernels is None else (kernels,)
    return Settings(
        files=() if config is None else (_read_job_file(config),),
        keys=tuple(keys.items()),
        kernels=tuple([os.path.abspath(encode_path(path, "a kernel")) for path in kernels]),
    )


def check_target(target: bytes, overwrite: object, settings: Settings) -> None:
    """The library may have only the text of these files, and so cannot protect them."""
    if overwrite not in (True, False):  # "no" is true
        raise Error(f"overwrite must be True or False, not {overwrite!r}", USAGE)
    for name in (*(name for name, _ in settings.files), *settings.kernels):
        if os.path.exists(target) and os.path.exists(name) and os.path.samefile(name, target):
            problem = "is an input of this job, and is never overwritten; choose another name"
            raise Error(f"{os.fsdecode(target)}: {problem}", CREATE)


def engine_ini(keys: Mapping[str, object]) -> bytes:
    lines = []
    for key, value in keys.items():
        if key not in ENGINE_KEYS:
            raise Error(f"Engine has no key {key!r}; {hint(key, ENGINE_KEYS)}", SETTING)
        if value is not None:
            lines.append(b"%s = %s\n" % (key.encode(), _value(f"engine.{key}", value)))
    return b"[engine]\n" + b"".join(lines)
