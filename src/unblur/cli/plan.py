"""Which file goes where, settled before any work so that nothing can be lost."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from unblur.cli.stamps import SIGNATURE, is_stamped
from unblur.files import find_pictures, formats


@dataclass(frozen=True)
class Product:
    """A kind of file that is written for each input.

    `key` names it in options and records, and `given` is that option's value. `name` makes its file
    name from the input's; `mark` sets it apart when it lies beside the input. `check` refuses a
    name in a format that will not do.
    """

    key: str
    given: str | None
    mark: str
    name: Callable[[Path], str]
    check: Callable[[Path], object]


@dataclass(frozen=True)
class Task:
    """One input and its outputs by key. `in_batch` is False for a file that was named alone."""

    source: Path
    targets: dict[str, Path]
    in_batch: bool

    def absolute(self) -> Task:
        targets = {key: path.absolute() for key, path in self.targets.items()}
        return Task(self.source.absolute(), targets, self.in_batch)


def split_name(path: Path) -> tuple[str, str]:
    """The stem and the whole ending, such as .ome.tif or .fits.gz."""
    double = [suffix.lower() for suffix in path.suffixes[-2:]]
    if len(double) == 2 and double[0] in (".ome", ".fits"):
        return Path(path.stem).stem, "".join(path.suffixes[-2:])
    return path.stem, path.suffix


def plan(inputs: Sequence[Path], products: Sequence[Product], others: Sequence[Path]) -> list[Task]:
    """The tasks, in order. `others` are further files that are read, and so may not be written."""
    _refuse_slips(inputs, products)
    batch = len(inputs) > 1 or inputs[0].is_dir()
    tasks: dict[str, Task] = {}
    for root, source in _sources(inputs, products, others):
        targets = {each.key: _target(each, root, source, inputs, batch) for each in products}
        tasks.setdefault(os.path.realpath(source), Task(source, targets, batch))
    if products and products[0].given is None:
        # A rerun of `unblur deblur *.jpg` is also handed the first run's outputs.
        made = {os.path.realpath(path) for task in tasks.values() for path in task.targets.values()}
        for path in made & tasks.keys():
            if is_stamped(Path(path), SIGNATURE):
                del tasks[path]
    _refuse_collisions(list(tasks.values()), others)
    return list(tasks.values())


def _refuse_slips(inputs: Sequence[Path], products: Sequence[Product]) -> None:
    """An option whose value was left out, and an output without its option."""
    for product in products:
        if product.given and product.given.startswith("--"):
            raise ValueError(f"a file's name is missing before {product.given}")
    unnamed = products and products[0].given is None
    if unnamed and len(inputs) == 2 and inputs[0].exists() and not os.path.lexists(inputs[1]):
        raise ValueError(f"{inputs[1]} does not exist; if it is the output, write -o before it")


def _sources(
    inputs: Sequence[Path], products: Sequence[Product], others: Sequence[Path]
) -> Iterator[tuple[Path, Path]]:
    folders = [Path(each.given).resolve() for each in products if each.given is not None]
    named = {path.resolve() for path in others}
    for root in inputs:
        if not root.is_dir():
            yield root, root
            continue
        # Outputs, and a kernel or mask, are not inputs just because they lie among them.
        inside = [folder for folder in folders if root.resolve() in folder.parents]
        found = [
            path
            for path in find_pictures(root)
            if not any(folder in path.resolve().parents for folder in inside)
            and path.resolve() not in named
        ]
        if not found:
            names = ", ".join(each.name for each in formats.FORMATS)
            raise ValueError(f"the folder {root} holds no pictures ({names})")
        yield from ((root, path) for path in found)


def _target(
    product: Product, root: Path, source: Path, inputs: Sequence[Path], batch: bool
) -> Path:
    name = Path(product.name(source))
    below = Path() if source == root else source.parent.relative_to(root)
    if product.given is None:
        if source != root:
            folder = root if root.name not in ("", "..") else root.resolve()
            return folder.with_name(f"{folder.name}-{product.mark}") / below / name
        stem, ending = split_name(name)
        return source.with_name(f"{stem}-{product.mark}{ending}")

    given = Path(product.given)
    if not (given.is_dir() or product.given.endswith(("/", os.sep)) or not given.suffix):
        if not batch:
            product.check(given)
            return given
        if formats.by_suffix(given) or given.exists():
            raise ValueError(f"with several inputs, --{product.key} names a folder, not {given}")
    if source != root and len(inputs) > 1:
        below = root.resolve().name / below
    return given / below / name


def _identity(path: Path) -> object:
    """Equal for two names of one file, through links and whatever the case of the names."""
    if path.exists():
        status = path.stat()
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))


def _refuse_collisions(tasks: Sequence[Task], others: Sequence[Path]) -> None:
    read = {_identity(path): path for path in (*others, *(task.source for task in tasks))}
    written: dict[object, Path] = {}
    for task in tasks:
        for target in task.targets.values():
            identity = _identity(target)
            if identity in read:
                raise ValueError(f"the output {target} is the input {read[identity]}")
            if written.get(identity) == task.source:
                raise ValueError(f"two outputs of {task.source} would both be {target}")
            if identity in written:
                first = written[identity]
                raise ValueError(f"{first} and {task.source} would both be written to {target}")
            written[identity] = task.source
