"""Give finished drafts their names: a script, run in a session of its own.

No system call renames several files at once. A separate process carries on when the
command is killed between two of them, so old and new results never stay mixed.

The arguments come in threes: a descriptor (empty if the draft has a name already), the
draft's name (empty to remove the target), and the target.
"""

import os
import sys


def move_in(arguments: list[str]) -> None:
    """Move every draft in, or exit with the target that failed and why."""
    files = list(zip(arguments[::3], arguments[1::3], arguments[2::3], strict=True))
    try:
        # Naming a draft can still meet a full disk, so all are named before any moves in.
        for descriptor, draft, target in files:  # noqa: B007
            if descriptor:
                # Given a directory descriptor, Python calls linkat, which follows /proc's link.
                os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=int(descriptor))
        for _, draft, target in files:
            if draft:
                os.replace(draft, target)
            elif os.path.lexists(target):
                os.unlink(target)
    except OSError as error:
        sys.exit(f"cannot write {target}: {error.strerror}.")


if __name__ == "__main__":
    move_in(sys.argv[1:])
