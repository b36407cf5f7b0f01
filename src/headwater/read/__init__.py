"""A resource to lines of text cells. One format a file; `detect.open_file` is the way in."""
