"""One file through `deblur` or `denoise`: read, restore, write."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import unblur
from unblur.cli.arguments import parse_crop, wrong_call
from unblur.cli.console import progress_bar
from unblur.cli.options import Record, Shared
from unblur.cli.outputs import DEPTHS, error_map, kernel_notes
from unblur.cli.plan import Task
from unblur.cli.restoring import RestoringCommand
from unblur.cli.stamps import is_stamped, spelled, stamp_for
from unblur.cli.subject import Subject, restored
from unblur.core.checks import check_number
from unblur.core.progress import Progress, portion
from unblur.files import Picture, read
from unblur.files.conversion import Account
from unblur.files.copying import copy, is_copied
from unblur.files.kernels import DRAWING, save_kernel
from unblur.files.npy import from_array
from unblur.files.writing import check_output, save
from unblur.tasks.local import kernel_shades, label_shades
from unblur.tasks.methods import DENOISING, Method
from unblur.tasks.result import Result
from unblur.tasks.varying import VaryingBlur


def prepare(command: RestoringCommand, tasks: list[Task], keywords: dict[str, Any]) -> Shared:
    """The library's keywords for every input, checked."""
    trained = Path(command.prior).exists() and command.prior not in ("foe", "pairwise")
    options: dict[str, Any] = {
        "uncertainty": command.uncertainty is not None,
        "strength": command.strength,
        "model": command.model and command.model.absolute(),
        "prior": Path(command.prior).absolute() if trained else command.prior,
    }
    with wrong_call():
        try:
            Method(keywords["method"], **options).check(DENOISING)
        except ValueError as error:
            raise ValueError(re.sub(r"method='([\w-]+)'", r"--method \1", str(error))) from error
        check_number("--noise", command.noise or 0)
    keywords = keywords | options | {"noise": command.noise, "rng": command.seed}
    if command.crop is not None:
        keywords["region"] = parse_crop(command.crop)
    first, held = _measure_series(command, tasks, keywords) if command.series else (None, {})
    # Asking for the uncertainty later does not make the pictures already written out of date.
    deciding = {name: value for name, value in keywords.items() if name != "uncertainty"}
    settings = spelled(
        deciding, command.function, command.encoding, command.hdu, command.depth, first
    )
    return Shared(keywords | held, settings)


def _measure_series(
    command: RestoringCommand, tasks: list[Task], keywords: dict[str, Any]
) -> tuple[Path | None, dict[str, Any]]:
    """The first picture that can be read, and its blur, noise and encoding."""
    for task in tasks:
        try:
            picture = read(task.source, hdu=command.hdu)
        except ValueError, OSError:
            continue  # it is reported when its turn comes
        # Blur and noise come from the whole picture, however little of it is restored.
        corner = keywords | {"region": (slice(0, 1), slice(0, 1))}
        subject = Subject.of(picture, command, corner)
        with progress_bar(f"Measuring {task.source.name}") as progress:
            result = _call(command, subject, progress)
        if result.reason:
            raise ValueError(
                f"{task.source} has no blur to hold for the series. {result.reason} "
                "Name another picture first, or give --kernel or --blur uniform."
            )
        held: dict[str, Any] = {"noise": result.noise_model, "encoding": result.encoding}
        if command.function == "deblur" and "kernel" not in keywords:
            held |= {"kernel": result.kernel, "kernel_size": None, "kernel_estimated": True}
        return task.source, held | {"white": picture.white}
    return None, {}


def _call(command: RestoringCommand, subject: Subject, progress: Progress) -> Result:
    function = getattr(unblur, command.function)
    return function(subject.image, **subject.keywords, progress=progress)


def restore_file(
    command: RestoringCommand, task: Task, shared: Shared, progress: Progress
) -> Record:
    stamp = stamp_for(task.source, shared.settings)
    picture = read(task.source, hdu=command.hdu)
    double = command.depth == "float" and picture.pixels.dtype == np.float64
    dtype = "float64" if double else DEPTHS[command.depth]
    check_output(task.targets["output"], picture, dtype)
    if "uncertainty" in task.targets:
        check_output(task.targets["uncertainty"], picture, "float32")
    keywords = dict(shared.keywords)
    if keywords.pop("white", picture.white) != picture.white:
        raise ValueError("its depth differs from that of the first picture of the series")

    parts = [picture, *picture.others]
    images, errors, results = [], [], []
    for number, part in enumerate(parts):
        region = _clamped(keywords.get("region"), part)
        subject = Subject.of(part, command, keywords | {"region": region})
        share = portion(progress, number / len(parts), (number + 1) / len(parts))
        result = _call(command, subject, share)
        before = part.cropped(*region) if region else part
        images.append(restored(before, subject.in_file_units(result.image)))
        if result.std is not None:
            errors.append(error_map(before, subject.in_file_units(result.std)))
        results.append((result, subject.unit))

    def due(key: str) -> bool:
        # An earlier try at this very task, cut short, may have left some of its files.
        return key in task.targets and (
            command.overwrite or not is_stamped(task.targets[key], stamp)
        )

    def store(
        key: str, pictures: list[Picture], dtype: str | None = None, text: str = stamp
    ) -> Account:
        if not due(key):
            return Account()
        whole = replace(pictures[0], others=tuple(pictures[1:]))
        return save(task.targets[key], whole, dtype=dtype, overwrite=command.overwrite, stamp=text)

    result, unit = results[0]
    unchanged, output = all(each.reason for each, _ in results), task.targets["output"]
    if unchanged and not (dtype or "region" in keywords) and is_copied(task.source, output):
        account = Account()
        if due("output"):
            copy(task.source, output, command.overwrite, stamp)
    else:
        account = store("output", images, dtype)
    if errors:
        store("uncertainty", errors, "float32")
    if "report" in task.targets:
        store("report", [from_array(np.asarray(result.figure()))])
    if "labels" in task.targets:
        store("labels", [from_array(label_shades(result.labels))])
    if "kernels" in task.targets:
        sheet = from_array(kernel_shades(result.kernels[1:] or result.kernels))
        store("kernels", [sheet], text=f"{DRAWING} {stamp}")

    notes = [*picture.notes, *(note for each, _ in results for note in each.notes), *account.notes]
    if due("save-kernel"):
        target = task.targets["save-kernel"]
        save_kernel(target, result.kernel, command.overwrite, stamp, estimated=True)
        notes += kernel_notes(result.kernel, target)
    if account.clipped:
        count = "1 pixel was" if account.clipped == 1 else f"{account.clipped:,} pixels were"
        notes.append(f"{count} clipped; --depth float keeps them.")
    return {
        "noise": result.noise * unit,
        "channel_noise": [level * unit for level in result.channel_noise],
        "kernel_size": _kernel_size(result, picture),
        "varying": isinstance(result.kernel, VaryingBlur),
        **({} if result.labels is None else {"regions": _regions(result)}),
        "method": result.method,
        "encoding": result.encoding,
        "unchanged": unchanged,
        "clipped": account.clipped,
        "notes": list(dict.fromkeys(notes)),
    }


def _regions(result: Result) -> list[Record]:
    """For each label from 1 on, its kernel's size and its share of the pixels."""
    return [
        {"kernel_size": kernel.shape, "share": float(np.mean(result.labels == label))}
        for label, kernel in enumerate(result.kernels[1:], 1)
    ]


def _kernel_size(result: Result, picture: Picture) -> list[int]:
    if isinstance(result.kernel, VaryingBlur):
        return list(result.kernel.kernels.shape[1:])
    shape = result.kernel.shape
    return list(shape[:2] if picture.channel_axis else shape[-2:])


def _clamped(region: tuple[slice, slice] | None, picture: Picture) -> tuple[slice, slice] | None:
    if region is None:
        return None
    height, width = picture.size
    rows, columns = region
    if rows.start >= height or columns.start >= width:
        raise ValueError(f"the crop lies outside the picture, which is {width} wide, {height} high")
    return slice(rows.start, min(rows.stop, height)), slice(columns.start, min(columns.stop, width))
