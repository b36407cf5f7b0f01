"""HTTP, pages, the FTP drop and the scheduler."""
