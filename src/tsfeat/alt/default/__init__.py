"""Our extension of ALT: it picks the windows itself, and describes each law separately."""

from tsfeat.alt.default._method import DefaultMethod

__all__ = ["DefaultMethod"]
