"""The Python API: labelled data and settings in, a Result out."""
