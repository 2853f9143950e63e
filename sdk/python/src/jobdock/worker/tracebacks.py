"""The part of a traceback that lies in the user's own code."""

import os
import sysconfig
from pathlib import Path
from traceback import FrameSummary, TracebackException

SDK_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
PYTHONS_FOLDER = f"{sysconfig.get_path('stdlib')}{os.sep}"
FOLDERS_OF_PACKAGES = {"site-packages", "dist-packages"}
# The server would keep the beginning, but the frame that raised comes last.
LONGEST_TRACEBACK = 8000


def own_traceback(error: BaseException) -> str:
    whole = TracebackException.from_exception(error)
    chain = [whole]
    for each in chain:
        chain += filter(None, [each.__cause__, each.__context__])
    # The handler may itself be installed as a package.
    has_loose_code = any(not _is_in_a_package(frame) for each in chain for frame in _of_the_user(each.stack))
    for each in chain:
        each.stack[:] = [
            frame for frame in _of_the_user(each.stack) if not (has_loose_code and _is_in_a_package(frame))
        ]
    return "".join(whole.format()).rstrip()[-LONGEST_TRACEBACK:]


def _of_the_user(frames: list[FrameSummary]) -> list[FrameSummary]:
    return [frame for frame in frames if not frame.filename.startswith(SDK_FOLDER) and not _is_pythons(frame)]


def _is_pythons(frame: FrameSummary) -> bool:
    return frame.filename.startswith((PYTHONS_FOLDER, "<frozen ")) and not _is_in_a_package(frame)


def _is_in_a_package(frame: FrameSummary) -> bool:
    return not FOLDERS_OF_PACKAGES.isdisjoint(Path(frame.filename).parts)
