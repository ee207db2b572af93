"""Seabed search for AUVs."""

from pkgutil import extend_path

# colcon generates seafind_ros.msg in its own folder, which the source folder would hide.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"
