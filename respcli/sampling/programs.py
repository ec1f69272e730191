"""Compiled programs that a later run loads without tracing them again, as JAX's cache cannot."""

import hashlib
import inspect
import os
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpyro
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jaxlib import xla_client

from respcli.cache import cache_directory
from respcli.sampling.runtime import QUICK_TO_RUN
from respcli.settings import threads

#: The cache keeps the newest programs, of about 4 MB each.
MOST_PROGRAMS = 32
_OPTIONS = dict(QUICK_TO_RUN)
if jax.__version_info__[:2] == (0, 10):  # A call of these kernels costs more than a small sum.
    _OPTIONS["xla_cpu_experimental_ynn_fusion_type"] = ""
_IMPORTED = time.time()
_loaded: dict[Any, Any] = {}


def compiled(function: Callable[..., Any], arguments: tuple, *sources: Any) -> Callable[..., Any]:
    """Compile a function for arguments like these, or load it as it was compiled before.

    A program is known by its arguments' types, and by the text of the packages that define the
    function and ``sources``. Whatever else may change must be among the arguments.
    """
    leaves, tree = jax.tree.flatten((arguments, {}))
    kind = function.__qualname__, tree, *(str(jax.typeof(x)) for x in leaves)
    if kind in _loaded:
        return _loaded[kind]
    folders = {Path(inspect.getfile(each)).parent for each in (function, compiled, *sources)}
    files = [path for folder in sorted(folders) for path in sorted(folder.glob("*.py"))]
    cpu = jax.devices("cpu")[:1]
    machine = xla_client.get_topology_for_devices(cpu).fingerprint(), threads()
    versions = [path.read_bytes() for path in files], jax.__version__, numpyro.__version__
    name = hashlib.sha256(repr((kind, machine, versions)).encode()).hexdigest()
    # Files that changed while this process ran are not the code that it holds.
    folder = all(path.stat().st_mtime < _IMPORTED for path in files) and cache_directory()
    if folder:
        with suppress(Exception):  # Whatever is wrong with a stored program, it is compiled again.
            program, results = pickle.loads((folder / f"{name}.program").read_bytes())
            _loaded[kind] = deserialize_and_load(program, tree, results, "cpu", cpu)
            return _loaded[kind]
    # A program that JAX takes from its own cache cannot be stored again. A new name prevents that.
    renamed: Any = partial(function)
    renamed.__name__ = f"{function.__name__}_{time.time_ns()}"
    _loaded[kind] = jax.jit(renamed, compiler_options=_OPTIONS).lower(*arguments).compile()
    if folder:
        with suppress(OSError):
            draft = folder / f"{os.getpid()}.program"
            draft.write_bytes(pickle.dumps(serialize(_loaded[kind])[::2]))
            draft.replace(folder / f"{name}.program")
            for old in sorted(folder.glob("*.program"), key=os.path.getmtime)[:-MOST_PROGRAMS]:
                old.unlink()
    return _loaded[kind]
