"""Enhance satellite scenes and arrays, on GPUs or the CPU.

    out = gpuenh.enhance(array, "denoise, tone", nodata=0, tone={"saturation": 1.2})
    report = gpuenh.run("in.tif", "out.tif", preset="basemap")

help(gpuenh.enhance) lists every key. Failures raise gpuenh.Error, warnings have the category
gpuenh.Warning, and the log goes to logging.getLogger("gpuenh").
"""

from . import _library, _reference
from ._engine import Engine, enhance, run
from ._errors import Error
from ._errors import Warning as Warning

# Without Warning, so that `import *` does not hide the built-in one.
__all__ = ["Engine", "Error", "enhance", "run"]
__version__: str = _library.lib.gpuenh_version().decode()

__doc__ = _reference.extend(__doc__, _reference.overview())
enhance.__doc__ = _reference.extend(enhance.__doc__, _reference.job_keys())
Engine.__doc__ = _reference.extend(Engine.__doc__, _reference.engine_keys())
enhance.__module__ = run.__module__ = __name__
