"""What `import onnxruntime` gives once a program is switched to Tenon."""

import importlib

import tenon.ort
from tenon._switch import real_folders
from tenon.ort import *

__version__ = tenon.ort.__version__
__path__ += tenon.ort.__path__

# With Tenon's capi in place, the real package's tools can be used without loading its library.
importlib.import_module("onnxruntime.capi")
__path__[:0] = real_folders(__name__)
