"""Collections' resources in S3, where workers and other machines read them."""

from pathlib import Path

from headwater.model.progress import Progress
from headwater.store.store import bucket_of
from headwater.threads import in_threads
from headwater.workspace.collection import Collection
from headwater.workspace.folder import WorkspaceFolder

_UPLOADS = 8


def send_resources(workspace: WorkspaceFolder, collection: str, progress: Progress) -> None:
    """Copies to the bucket those that it lacks, if the store is there.

    A machine that has the collection's tables and not its files would otherwise publish without their rows.
    """
    if bucket := bucket_of(workspace, collection):
        kept = {(name, file.size) for name, file in bucket.files().items()}
        paths = {Path(resource.path) for resource in Collection(workspace.root, collection).resources}
        if new := [path for path in paths if path.is_file() and (path.name, path.stat().st_size) not in kept]:
            progress(f"{collection}: copying files to S3", 0, len(new))
            in_threads(bucket.put, [path.name for path in new], new, most=_UPLOADS)
