"""Fitted models as files that run without Python."""
