"""What `import tflite_runtime` gives once a program is switched to Tenon."""

from tenon._switch import real_folders

__version__ = "2.14.0"
__path__ += real_folders(__name__)  # for its other modules, such as the schema
