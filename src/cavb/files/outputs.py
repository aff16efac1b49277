"""The rule for every output: replace or delete only what cavb wrote, and never an input."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cavb.errors import SettingsError, WriteError, require
from cavb.files.atomic import write_atomically, writing
from cavb.files.receipts import add_receipt, file_checksum, receipts


@dataclass(frozen=True)
class Output:
    """A file to write. It replaces only an unedited file that cavb wrote there as the same `kind`.

    `inputs` are the files and folders that it is made from. `is_ours` knows a file that has no
    receipt by other means, such as the checksums in a study's manifest.
    """

    path: Path
    kind: str
    inputs: tuple[Path, ...] = ()
    is_ours: Callable[[Path], bool] = lambda _: False

    @property
    def target(self) -> Path:
        """Where the bytes go. A link is followed, and stays a link."""
        return Path(os.path.realpath(self.path))

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a temporary path, which takes the file's place only if the block finishes."""
        check_outputs([self])
        target = self.target
        with writing(self.path):
            target.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(target) as partial:
            # Both versions are on record before the swap, so that a crash at any point is safe.
            if target.exists():
                add_receipt(target, self.kind, file_checksum(target))
            yield partial
            add_receipt(target, self.kind, file_checksum(partial))

    def delete(self) -> None:
        check_outputs([self])
        self.target.unlink(missing_ok=True)

    def _objection(self) -> str | None:
        """Why the file that is there must stay."""
        target = self.target
        if not os.path.lexists(target):
            return None
        if not target.is_file():
            return "is not a file"
        if not target.stat().st_size:  # There is nothing to lose.
            return None
        written, digest = receipts(target), file_checksum(target)
        if (self.kind, digest) in written or self.is_ours(target):
            return None
        for kind, _ in written[-1:]:
            if kind != self.kind:
                return f"is not an earlier {self.kind}, but cavb's {kind}"
            return "has been changed since cavb wrote it"
        return f"is not an earlier {self.kind} that cavb has a record of writing"


def check_outputs(outputs: Iterable[Output]) -> None:
    """Refuse unless all of them can be written. Call it before the work, and before any write."""
    outputs = list(outputs)
    targets = [output.target for output in outputs]
    for output, target in zip(outputs, targets, strict=True):
        require(
            targets.count(target) == 1,
            f"{output.path} is named for two purposes.\nGive each output a name of its own.",
        )
        for source in output.inputs:
            require(
                not _is_part_of(target, source),
                f"Writing {output.path} would change the input {source}.\n"
                "Nothing was changed. Choose another place for the output.",
            )
        folder = next(parent for parent in target.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise WriteError(
                f"Cannot write {output.path}: {folder} is not a folder that you may write in.\n"
                "Choose another place for the output."
            )
    kept = [(output.path, why) for output in outputs if (why := output._objection())]
    if kept:
        (path, why), *others = kept
        also = ", ".join(other.name for other, _ in others)
        once = " Outputs of cavb 0.1.0 have no record, so they need this step once."
        raise SettingsError(
            f"{path} already exists, and {why}.{also and f' Also in the way: {also}.'}\n"
            f"Nothing was changed. Move {'them' if others else 'it'} away, or choose another "
            f"place for the output.{'' if receipts(path) else once}"
        )


def input_paths(*sources: object) -> tuple[Path, ...]:
    """Those of the sources that are paths, made absolute, as the working folder may change."""
    named = (source for source in sources if isinstance(source, str | os.PathLike) and source)
    return tuple(Path(source).expanduser().absolute() for source in named)


def visible_names(folder: Path) -> list[str]:
    """What a folder holds besides the hidden files that cavb and macOS leave in it."""
    names = (entry.name for entry in folder.iterdir())
    return sorted(name for name in names if not name.startswith((".cavb-", ".DS_Store")))


def _is_part_of(target: Path, source: Path) -> bool:
    """By the files' identity, so that links and other spellings of a name are seen through."""
    if not os.path.exists(source):  # noqa: PTH110  (Path.exists raises on a name too long.)
        return False
    if any(place.exists() and place.samefile(source) for place in (target, *target.parents)):
        return True
    inside = source.rglob("*") if source.is_dir() and target.exists() else ()
    return any(file.exists() and file.samefile(target) for file in inside)
